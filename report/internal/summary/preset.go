package summary

import (
	"cmp"
	"slices"

	"tacho/store/record"
)

// A Preset is a client's settings for one purpose: the requests with one
// X-Tacho-Preset header, or else with one client, model, cap and thinking setting.
type Preset struct {
	// ID is PlainID, unless another preset has that.
	ID, PlainID string
	Name        string
	// Label is the name with as much as tells it from other presets.
	Label string
	record.Preset
	// Sender and Target are its client and model: under a header, the commonest.
	Sender, Target string
	Settings       *Settings
	Cuts           Cuts
	Lengths        Lengths

	// Before is what these settings replaced, with its requests of this period and the last.
	Before *Settings
	// Replaced is set for settings that are no longer in use.
	Replaced bool
	// Successor is the preset that took over, if that is another one.
	Successor *Preset

	summary *Summary
	family  *family
}

// Claim returns those of the preset's requests that a selection holds. more may narrow it further.
func (p *Preset) Claim(show record.Selection, more ...func(*record.Query)) *Claim {
	c := p.summary.Claim(p.Settings.Requests, func(q *record.Query) {
		q.Preset = &p.Preset
		q.Show = show
		for _, narrow := range more {
			narrow(q)
		}
	})
	c.rough = c.rough || p.family.mixed
	return p.summary.corrected(c)
}

// Answers is the number of finished generations, which a claim is a part of.
func (p *Preset) Answers() int64 { return p.Claim(record.ShowAnswers).N }

// Query is all of the preset's requests.
func (p *Preset) Query() record.Query {
	q := p.summary.Filter
	q.Preset = &p.Preset
	return q
}

// Machine is the one that it ran on.
func (p *Preset) Machine() *Machine { return p.summary.Machine(p.Upstream) }

func (s *Summary) presets(previous *Summary) (presets []*Preset) {
	earlier := map[record.Family]*family{}
	for _, f := range previous.families {
		earlier[f.Family] = f
	}
	for _, f := range s.families {
		f.linkReplacements(earlier[f.Family])
		presets = append(presets, s.presetsOf(f)...)
	}
	serverCaps := map[string]int64{}
	for _, m := range s.Machines {
		serverCaps[m.Name] = m.serverCap()
	}
	for _, p := range presets {
		p.Lengths = lengthsOf(p, serverCaps[p.Upstream])
	}
	s.label(presets)
	identify(presets)
	cut := func(p *Preset) int64 {
		if p.Deliberate {
			return -1
		}
		return p.Cuts.Cut
	}
	slices.SortFunc(presets, func(a, b *Preset) int {
		return cmp.Or(
			cmp.Compare(cut(b), cut(a)),
			cmp.Compare(b.Settings.Requests.Count(), a.Settings.Requests.Count()),
			cmp.Compare(a.ID, b.ID),
		)
	})
	return presets
}

// presetsOf gives one for each variant. But a header names one preset, which is
// all the variants that are in use side by side.
func (s *Summary) presetsOf(f *family) (presets []*Preset) {
	if f.Header != "" {
		return []*Preset{s.newPreset(f, f.current())}
	}
	for _, v := range f.variants {
		presets = append(presets, s.newPreset(f, []*Settings{v}))
	}
	for _, p := range presets {
		if next := p.Settings.successor; next != nil {
			p.Successor = presets[slices.Index(f.variants, next)]
		}
	}
	return presets
}

func (s *Summary) newPreset(f *family, variants []*Settings) *Preset {
	p := &Preset{
		Name:     cmp.Or(f.Header, f.Client, "unnamed"),
		Preset:   record.Preset{Family: f.Family, ChosenCaps: f.chosenCaps},
		Settings: sideBySide(variants),
		Replaced: variants[0].superseded,
		summary:  s,
		family:   f,
	}
	for _, v := range variants {
		p.Variants = append(p.Variants, v.Variant)
	}
	p.Cuts = p.Settings.Requests.Cuts()
	p.Sender = p.Settings.Requests.Commonest(Client)
	p.Target = p.Settings.Requests.Commonest(Asked)
	for _, v := range variants {
		if v.replaced != nil && (p.Before == nil || v.replaced.order > p.Before.order) {
			p.Before = v.replaced
		}
	}
	return p
}

// sideBySide joins variants. A few strays do not make a setting vary.
func sideBySide(variants []*Settings) *Settings {
	if len(variants) == 1 {
		return variants[0]
	}
	largest := slices.MaxFunc(variants, func(a, b *Settings) int {
		return cmp.Compare(a.Requests.Count(), b.Requests.Count())
	})
	joined := &Settings{Variant: record.Variant{Cap: record.Cap{State: record.CapVaries}}}
	var sameCap, sameThinking int64
	for _, v := range variants {
		joined.Requests = append(joined.Requests, v.Requests...)
		if v.Cap == largest.Cap {
			sameCap += v.Requests.Count()
		}
		if v.Thinking == largest.Thinking {
			sameThinking += v.Requests.Count()
		}
	}
	most := 19 * joined.Requests.Count()
	if 20*sameCap >= most {
		joined.Cap = largest.Cap
	}
	if 20*sameThinking >= most {
		joined.Thinking = largest.Thinking
	}
	return joined
}
