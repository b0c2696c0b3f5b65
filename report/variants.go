package report

import (
	"cmp"
	"slices"
	"time"

	"tacho/store/record"
)

// A family is the requests among which a change of settings can be seen: those
// with one X-Tacho-Preset header, or else from one client to one model.
type family struct {
	upstream, header, client, model string
	// Test traffic and deliberate caps never replace, or mix with, the rest.
	test, deliberate bool
}

// A variant is the part of a family that has one cap and thinking setting.
type variant struct {
	variantKey
	samples    []*sample
	replacedBy *variant
}

type variantKey struct {
	limit    count // or one of the values below
	thinking name
}

const (
	limitUnknown = unknown
	limitNone    = count(-2)
	limitVaries  = count(-3)

	// maxFixedCaps is the most caps that a family is believed to have chosen.
	// More are computed per request.
	maxFixedCaps = 8
	// minReplacing is how many requests show that a setting was changed.
	minReplacing = 5
)

func (s *sample) limitKey() count {
	if s.is(isUncapped) {
		return limitNone
	}
	return s.limit
}

// families groups the generations by family, then by variant in order of use.
func (d *dataset) families() map[family][]*variant {
	type key struct {
		upstream, header, client, model name
		test, deliberate                bool
	}
	generations := where(d.selected, func(s *sample) bool { return !s.is(isEmbedding) })
	out := map[family][]*variant{}
	for k, samples := range groupBy(generations, func(s *sample) key {
		k := key{s.upstream, s.preset, s.client, s.model, s.is(isTest), s.deliberate()}
		if s.preset != 0 {
			k.client, k.model = 0, 0
		}
		return k
	}) {
		out[family{d.upstreamNames.text(k.upstream), d.labels.text(k.header), d.clients.text(k.client),
			d.models.text(k.model), k.test, k.deliberate}] = d.variants(samples)
	}
	return out
}

func (d *dataset) variants(samples []*sample) []*variant {
	uses := map[count]int{}
	for _, s := range samples {
		uses[s.limitKey()]++
	}
	var variants []*variant
	for key, group := range groupBy(samples, func(s *sample) variantKey {
		limit := s.limitKey()
		if len(uses) > maxFixedCaps && limit.known() && (uses[limit]*10 < len(samples) || uses[limit] < minReplacing) {
			limit = limitVaries
		}
		return variantKey{limit, s.thinking}
	}) {
		variants = append(variants, &variant{variantKey: key, samples: group})
	}
	slices.SortFunc(variants, func(a, b *variant) int {
		return cmp.Or(cmp.Compare(a.samples[0].start, b.samples[0].start), cmp.Compare(a.limit, b.limit),
			cmp.Compare(d.labels.text(a.thinking), d.labels.text(b.thinking)))
	})
	for i, old := range variants {
		// Nobody changes settings this often; and it bounds the search.
		for _, next := range variants[i+1 : min(i+1+4*maxFixedCaps, len(variants))] {
			if next.replaces(old) {
				old.replacedBy = next
				break
			}
		}
	}
	return variants
}

// replaces reports whether v took over when old stopped. A fiftieth of either
// may overlap, as in a rolling deployment.
func (v *variant) replaces(old *variant) bool {
	a, b := old.samples, v.samples
	return len(b) >= minReplacing && v.limit != limitUnknown && a[len(a)-1].start < b[len(b)-1].start &&
		a[len(a)-1-len(a)/50].start < b[len(b)/50].start
}

// Settings are a cap and a thinking setting, and how answers fared under them.
type Settings struct {
	MaxTokens record.Opt[int64] `json:"max_tokens"`
	// CapState is "set", "none", "unknown", or "varies" for caps computed per request.
	CapState record.CapState `json:"cap_state"`
	Thinking string          `json:"thinking"`
	From     time.Time       `json:"from"`
	To       time.Time       `json:"to"`
	Requests int64           `json:"requests"`
	CutRate
	CappedRate Figure      `json:"capped_rate"`
	Latency    Percentiles `json:"latency"`
}

// CapVaries is the cap state of a preset whose caps differ between requests.
const CapVaries record.CapState = "varies"

func (d *dataset) settings(v *variant) Settings {
	s := Settings{
		MaxTokens: v.limit.opt(), Thinking: d.labels.text(v.thinking), Requests: int64(len(v.samples)),
		From: time.UnixMicro(v.samples[0].start).UTC(), To: time.UnixMicro(v.samples[len(v.samples)-1].start).UTC(),
		Latency: seriesOf(where(v.samples, succeeded), (*sample).latencyMS).percentiles(),
	}
	s.CutRate, s.CappedRate = cutRate(v.samples)
	switch v.limit {
	case limitUnknown:
		s.CapState = record.CapUnknown
	case limitNone:
		s.CapState = record.CapNone
	case limitVaries:
		s.CapState = CapVaries
	default:
		s.CapState = record.CapSet
	}
	return s
}

// lastSettings returns each family's settings in use at the end of the period.
func (d *dataset) lastSettings() map[family][]Settings {
	out := map[family][]Settings{}
	for f, variants := range d.families() {
		for _, v := range variants {
			if v.replacedBy == nil {
				out[f] = append(out[f], d.settings(v))
			}
		}
	}
	return out
}
