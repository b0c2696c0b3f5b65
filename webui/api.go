package webui

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"tacho/store/exchange"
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

// export sends every request that passes the filter, oldest first.
func (s *Server) export(v *visit) error {
	format := cmp.Or(v.query.Get("format"), exchange.Formats()[0])
	if !slices.Contains(exchange.Formats(), format) {
		return badRequest("format: %q is not one of %s", format, strings.Join(exchange.Formats(), ", "))
	}
	q, err := s.parseSearch(v)
	if err != nil {
		return err
	}
	if err := s.exporting.Acquire(v.ctx, 1); err != nil {
		return err
	}
	// Through a pipe, a failure breaks the download instead of shortening it.
	from, to := io.Pipe()
	go func() {
		defer s.exporting.Release(1)
		to.CloseWithError(s.writeAll(s.ctx, q, format, bufio.NewWriterSize(to, 32<<10)))
	}()
	v.Attachment("tacho-requests." + format)
	return v.SendStream(from)
}

func (s *Server) writeAll(ctx context.Context, q *search, format string, to *bufio.Writer) error {
	source, done, err := s.opts.Open(ctx)
	if err != nil {
		return err
	}
	defer done()
	w := exchange.New(format, to)
	err = source.Requests(ctx, q.span, func(r *record.Request) error {
		if !q.matches(r) {
			return nil
		}
		r.Client = q.rules.Name(r)
		return w.Write(r)
	})
	return cmp.Or(err, w.Close(), to.Flush())
}
