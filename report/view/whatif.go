package view

import (
	"cmp"
	"fmt"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// WhatIf is how long the largest batches of independent requests would take at each
// concurrency: all of them, or those that may gain from sending more at once.
func WhatIf(r *report.Report, all bool) Section {
	s := Section{Title: "What if clients sent more at once"}
	// Each model has levels of its own, and so a table.
	type served struct{ upstream, model string }
	tables := map[served]*Table{}
	var order []*Table
	for _, w := range r.WhatIf {
		if !w.Independent || !all && !w.Gains && !w.SpeedupIsLowerBound {
			continue
		}
		const columns = 6
		levels := w.Levels
		if len(levels) > columns {
			levels = append(levels[:1:1], levels[len(levels)-columns+1:]...)
		}
		key := served{upstream: w.Upstream, model: w.Model}
		t := tables[key]
		if t == nil {
			title := "Client" + when(len(r.Environment) > 1, " of "+w.Model+r.On(w.Upstream))
			t = &Table{Names: 1, Head: []string{title, "At once", "Took"}}
			for _, l := range levels {
				t.Head = append(t.Head, fmt.Sprint("At ", l.Concurrency))
			}
			t.Head = append(t.Head, "Most gain")
			tables[key] = t
			order = append(order, t)
		}
		client := cmp.Or(w.Client, record.Unnamed)
		cells := []string{client, unit.Number(w.AtOnce, ""), unit.Rough(w.TookS.V)}
		for _, l := range levels {
			cells = append(cells, "~"+unit.Rough(l.Seconds.V))
		}
		gain := fmt.Sprintf("~%s× at %d", unit.Number(w.Best.Speedup, ""), w.Best.Concurrency)
		switch {
		case w.SpeedupIsLowerBound:
			gain = "≥" + strings.TrimPrefix(gain, "~")
		case !w.Gains:
			gain = "little"
		}
		row := t.row(append(cells, gain)...)
		row[2].Requests = requestsWith("client", client)
	}
	for _, t := range order {
		s.table(t, maxRows)
	}
	s.text(when(len(order) > 0,
		"How long the same work would take at each concurrency, by the server's model, "+
			"if the requests are independent. The gain is over today's. People's chat and agents are left out."))
	return s
}
