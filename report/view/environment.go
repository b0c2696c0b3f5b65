package view

import (
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Environment is what the figures were measured on, and how that changed.
func Environment(r *report.Report) Section {
	s := Section{Title: "Environment"}
	var facts []Fact
	var configured bool
	for _, e := range r.Environment[:min(len(r.Environment), maxRows)] {
		part := func(key record.TraitKey, format string) string {
			if e.Values[key] == nil {
				return ""
			}
			marked := slices.Contains(e.Configured, key)
			configured = configured || marked
			return fmt.Sprintf(format, *e.Values[key]) + when(marked, "†")
		}
		for _, f := range []Fact{
			{
				Label: "Machine",
				Detail: join(", ",
					part(record.TraitCPU, "%s"),
					part(record.TraitRAM, "%s RAM"),
					part(record.TraitOS, "%s")),
			},
			{
				Label: "GPU",
				Detail: join(", ", part(record.TraitGPU, "%s"), part(record.TraitPowerLimit, "limit %s W"),
					part(record.TraitDriver, "driver %s"), part(record.TraitCUDA, "CUDA %s")),
			},
			{
				Label: "Model",
				Detail: join(", ",
					part(record.TraitModel, "%s"),
					part(record.TraitQuantisation, "%s"),
					join(" ", part(record.TraitRuntime, "on %s"), part(record.TraitVersion, "%s")),
					part(record.TraitContext, "context %s"),
					part(record.TraitBatchLimit, "batch limit %s"),
					part(record.TraitKVTokens, "KV cache %s tokens"),
					part(record.TraitTokenBudget, "token budget %s"),
					part(record.TraitSpeculative, "speculation %s"),
					part(record.TraitTensorParallel, "tensor parallel %s"),
					part(record.TraitWeightsOnCPU, "%s of its weights on the CPU"),
					part(record.TraitFingerprint, "fingerprint %s")),
			},
		} {
			f.Label += r.On(e.Upstream)
			same := func(other Fact) bool { return other.Label == f.Label && other.Detail == f.Detail }
			if f.Detail != "" && !slices.ContainsFunc(facts, same) {
				facts = append(facts, f)
			}
		}
	}
	s.facts(facts)
	s.text(when(configured, join(" ", "† From the settings, which beat the probe.", overruled(r))))
	var items []Item
	shown := r.Changes[max(len(r.Changes)-maxRows, 0):]
	for _, c := range shown {
		items = append(items, Item{Tag: unit.Time(c.At, r.Zone), Text: changeText(r, c)})
	}
	s.items(items)
	s.more(len(r.Changes) - len(shown))
	return s
}

// overruled says where the probe found other values than the settings give.
func overruled(r *report.Report) string {
	var found []string
	for _, e := range r.Environment[:min(len(r.Environment), maxRows)] {
		for _, key := range report.TraitKeys() {
			text := fmt.Sprintf("%s %s%s", key, e.Overruled[key], r.On(e.Upstream))
			if e.Overruled[key] != "" && !slices.Contains(found, text) {
				found = append(found, text)
			}
		}
	}
	return when(len(found) > 0, "It found "+join(", ", found...)+".")
}

func changeText(r *report.Report, c report.Change) string {
	what := string(c.Key) + when(c.Model != "", " of "+c.Model) + r.On(c.Upstream)
	return join(" ", what, "changed from", c.From, "to", c.To)
}
