package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tacho/store/record"
)

// A Preset is a client's settings for one purpose: the requests with one
// X-Tacho-Preset header, or else with one client, model, cap and thinking setting.
type Preset struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Label is the name with as much as tells it from other presets.
	Label    string `json:"label"`
	Header   string `json:"header,omitempty"`
	Upstream string `json:"upstream"`
	Client   string `json:"client"`
	Model    string `json:"model"`
	Settings
	Lengths
	ByInput []InputBand `json:"by_input"`

	// Before is what these settings replaced, in this period or the last.
	Before *Settings `json:"before"`
	// Replaced is set for settings that are no longer in use.
	Replaced   bool `json:"replaced"`
	Deliberate bool `json:"deliberate"`
	Test       bool `json:"test"`

	samples []*sample
	from    *dataset
}

// presets returns those that cut the most answers first.
func (d *dataset) presets(families map[family][]*variant, earlier map[family][]Settings) []Preset {
	out := []Preset{}
	for f, variants := range families {
		if f.header != "" {
			variants = mergeCurrent(variants)
		}
		first := len(out)
		for _, v := range variants {
			if f.header != "" && v.replacedBy != nil {
				continue
			}
			p := d.newPreset(f, v)
			for _, old := range variants {
				if old.replacedBy == v && len(old.samples) >= minReplacing {
					p.Before = new(d.settings(old))
				}
			}
			out = append(out, p)
		}
		// A change made between the periods, as after reading last week's report.
		if was := earlier[f]; len(variants) == 1 && len(was) == 1 && !out[first].same(&was[0]) {
			out[first].Before = &was[0]
		}
	}
	for i := range out {
		out[i].Lengths, out[i].ByInput = d.lengths(&out[i]), byInput(out[i].samples)
	}
	d.label(out)
	cutAnswers := func(p *Preset) int64 {
		if p.Deliberate {
			return -1
		}
		return p.Capped
	}
	slices.SortFunc(out, func(a, b Preset) int {
		return cmp.Or(cmp.Compare(cutAnswers(&b), cutAnswers(&a)), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.ID, b.ID))
	})
	return out
}

func (d *dataset) label(presets []Preset) {
	models, several := map[string]string{}, map[string]bool{}
	for _, p := range presets {
		if model, ok := models[p.Name]; ok && model != p.Model {
			several[p.Name] = true
		}
		models[p.Name] = p.Model
	}
	namesakes := map[string]int{}
	for _, p := range presets {
		namesakes[p.Name]++
	}
	for i := range presets {
		p := &presets[i]
		var notes []string
		note := func(holds bool, text string) {
			if holds {
				notes = append(notes, text)
			}
		}
		note(several[p.Name], p.Model)
		note(len(d.machines) > 1, "on "+p.Upstream)
		note(namesakes[p.Name] > 1 && p.Header == "" && p.Thinking != "", "thinking "+p.Thinking)
		note(p.Test, "test")
		note(p.Replaced, "replaced")
		if p.Label = p.Name; len(notes) > 0 {
			p.Label += " (" + strings.Join(notes, ", ") + ")"
		}
	}
}

// Preset returns the preset with that id, or nil.
func (r *Report) Preset(id string) *Preset {
	if i := slices.IndexFunc(r.Presets, func(p Preset) bool { return p.ID == id }); i >= 0 {
		return &r.Presets[i]
	}
	return nil
}

func (s *Settings) same(other *Settings) bool {
	return s.MaxTokens == other.MaxTokens && s.CapState == other.CapState && s.Thinking == other.Thinking
}

// mergeCurrent joins the variants that are in use side by side, as one header
// names one preset.
func mergeCurrent(variants []*variant) []*variant {
	current := &variant{}
	var out []*variant
	var largest *variant
	for _, v := range variants {
		if v.replacedBy == nil {
			current.samples = append(current.samples, v.samples...)
			if largest == nil || len(v.samples) > len(largest.samples) {
				largest = v
			}
		}
	}
	for _, v := range variants {
		if v.replacedBy != nil {
			if v.replacedBy.replacedBy == nil {
				v.replacedBy = current
			}
			out = append(out, v)
		}
	}
	slices.SortStableFunc(current.samples, func(a, b *sample) int { return cmp.Compare(a.start, b.start) })
	// A few strays do not make a setting vary.
	mostly := func(holds func(*sample) bool) bool {
		return countIf(current.samples, holds)*20 >= int64(len(current.samples))*19
	}
	if current.limit = largest.limit; !mostly(func(s *sample) bool { return s.limitKey() == largest.limit }) {
		current.limit = limitVaries
	}
	if mostly(func(s *sample) bool { return s.thinking == largest.thinking }) {
		current.thinking = largest.thinking
	}
	return append(out, current)
}

func (d *dataset) newPreset(f family, v *variant) Preset {
	p := Preset{
		Name: cmp.Or(f.header, f.client, "unnamed"), Header: f.header, Upstream: f.upstream, Client: f.client, Model: f.model,
		Settings: d.settings(v), Replaced: v.replacedBy != nil, Deliberate: f.deliberate, Test: f.test, samples: v.samples, from: d,
	}
	var id []string
	if f.upstream != record.DefaultUpstream {
		id = append(id, f.upstream)
	}
	if f.header == "" {
		limit := string(p.CapState)
		if p.MaxTokens.Known {
			limit = fmt.Sprint(p.MaxTokens.V)
		}
		id = append(id, f.client, f.model, limit)
		if p.Thinking != "" {
			id = append(id, "thinking="+p.Thinking)
		}
	} else {
		p.Client = commonest(v.samples, &d.clients, clientName)
		p.Model = commonest(v.samples, &d.models, func(s *sample) name { return s.model })
		id = append(id, f.header)
	}
	if f.deliberate && (f.header != "" || !p.MaxTokens.Known) {
		id = append(id, "deliberate")
	}
	if f.test {
		id = append(id, "test")
	}
	p.ID = strings.Join(id, "/")
	return p
}

func commonest(samples []*sample, table *names, key func(*sample) name) (text string) {
	uses := map[name]int{}
	for _, s := range samples {
		uses[key(s)]++
	}
	most := 0
	for n, used := range uses {
		if used > most || used == most && table.text(n) < text {
			text, most = table.text(n), used
		}
	}
	return text
}
