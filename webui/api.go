package webui

import (
	"cmp"

	"tacho/store/record"
)

func (s *Server) apiReport(v *visit) error {
	if err := v.only(); err != nil {
		return err
	}
	r, err := s.reports.of(v)
	if err != nil {
		return err
	}
	return v.JSON(r)
}

func (s *Server) apiRequests(v *visit) error {
	q, err := s.parseSearch(v)
	if err = cmp.Or(v.only(searchKeys()...), err); err != nil {
		return err
	}
	found, more, err := s.find(v, q)
	if err != nil {
		return err
	}
	reply := struct {
		Requests   []*record.Request `json:"requests"`
		NextOffset record.Opt[int64] `json:"next_offset"`
	}{found, record.Opt[int64]{V: int64(q.offset + q.limit), Known: more}}
	return v.JSON(reply)
}
