package webui

import (
	"net/url"

	"tacho/report"
	"tacho/report/view"
)

type peerTable struct {
	view.Peers
	Scope url.Values
	// Chosen is the upstream that the visitor came from.
	Chosen    string
	MaxFitted int
}

// peers sets all hosts side by side, also for a visitor who comes back from the pages of one.
func (s *Server) peers(v *visit) error {
	chosen := v.query.Get("upstream")
	v.query.Del("upstream")
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	if len(r.Peers) == 0 || len(unmatched(r)) > 0 {
		return s.showWelcome(v, r, "which host is slower or silent")
	}
	table := peerTable{Peers: view.NewPeers(r), Scope: v.scope(), Chosen: chosen, MaxFitted: report.MaxFitted}
	return s.show(v, page{Report: r}, v.answer(table.Answer), partial(s, "hosts", table))
}
