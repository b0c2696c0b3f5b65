package webui

import (
	"tacho/store/record"
)

func (s *Server) apiReport(v *visit) error {
	if err := v.only(); err != nil {
		return err
	}
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	return v.JSON(r)
}

// A requestsReply has null for a page that there is not.
type requestsReply struct {
	Requests       []*record.Request `json:"requests"`
	Total          int64             `json:"total"`
	NextOffset     record.Opt[int64] `json:"next_offset"`
	NextCursor     *string           `json:"next_cursor"`
	PreviousCursor *string           `json:"previous_cursor"`
}

func (s *Server) apiRequests(v *visit) error {
	if err := v.only(searchKeys()...); err != nil {
		return err
	}
	q, err := s.readListQuery(v)
	if err != nil {
		return err
	}
	a, err := s.find(v, q)
	if err != nil {
		return err
	}
	reply := requestsReply{Requests: a.requests, Total: a.total}
	if a.next != "" {
		reply.NextOffset = record.Some(int64(a.offset + len(a.requests)))
		reply.NextCursor = &a.next
	}
	if a.previous != "" {
		reply.PreviousCursor = &a.previous
	}
	return v.JSON(reply)
}
