package summary

import (
	"cmp"
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// A family is a [record.Family], with its requests.
type family struct {
	record.Family
	requests Set
	// chosenCaps are those that were not computed for each request.
	chosenCaps []int64
	// mixed is set if some uses of a chosen cap were merged with the computed ones.
	mixed bool
	// variants are in order of first use.
	variants []*Settings
}

// Settings are a cap and a thinking setting, with the requests that had them.
type Settings struct {
	record.Variant
	Requests Set
	// order is the place among its family's variants.
	order int
	// replaced is the last that it took over from, of those that had enough requests to compare.
	replacedBy, replaced *Settings
	// early and late are when all but the first and the last fiftieth had started, once they are needed.
	early, late record.Opt[int64]
}

const (
	// maxChosenCaps is the most caps that a family is believed to have chosen.
	// More are computed per request.
	maxChosenCaps = 8
	// MinReplacing is how many requests show that a setting was changed.
	MinReplacing = 5
)

func familiesOf(requests Set) (families []*family) {
	byKey := map[record.Family]*family{}
	for _, c := range requests.Without(record.Scoring) {
		key := c.Kind.Family(nil)
		if byKey[key] == nil {
			byKey[key] = &family{Family: key}
			families = append(families, byKey[key])
		}
		byKey[key].requests = append(byKey[key].requests, c)
	}
	for _, f := range families {
		f.chosenCaps = chosenCaps(f.requests)
		f.mixed = f.hidesChosenCaps()
		f.variants = f.findVariants()
	}
	return families
}

func chosenCaps(requests Set) (chosen []int64) {
	caps := requests.Counts((*rollup.Cell).AllCaps)
	distinct := len(requests.Where(func(k *record.Kind) bool {
		return k.Cap.State == record.CapNone || k.Cap.State == record.CapUnknown
	}).GroupBy(func(k *record.Kind) string { return string(k.Cap.State) }))
	for range caps.All() {
		distinct++
	}
	all := requests.Count()
	for tokens, uses := range caps.All() {
		if distinct <= maxChosenCaps || uses*10 >= all && uses >= MinReplacing {
			chosen = append(chosen, int64(tokens))
		}
	}
	return chosen
}

func (f *family) hidesChosenCaps() bool {
	computed := f.requests.Where(func(k *record.Kind) bool { return k.Cap.State == record.CapVaries })
	for tokens := range computed.Counts((*rollup.Cell).AllCaps).All() {
		if slices.Contains(f.chosenCaps, int64(tokens)) {
			return true
		}
	}
	return false
}

func (f *family) findVariants() (variants []*Settings) {
	byKey := map[record.Variant]*Settings{}
	first := map[*Settings]int64{}
	for _, c := range f.requests {
		key := c.Kind.Variant(f.chosenCaps)
		v := byKey[key]
		if v == nil {
			v = &Settings{Variant: key}
			byKey[key] = v
			first[v] = c.First
			variants = append(variants, v)
		}
		v.Requests = append(v.Requests, c)
		first[v] = min(first[v], c.First)
	}
	slices.SortFunc(variants, func(a, b *Settings) int {
		return cmp.Or(
			cmp.Compare(first[a], first[b]),
			cmp.Compare(a.Cap.Tokens, b.Cap.Tokens),
			cmp.Compare(a.Cap.State, b.Cap.State),
			cmp.Compare(a.Thinking, b.Thinking),
		)
	})
	linkReplacements(variants)
	return variants
}

func linkReplacements(variants []*Settings) {
	for i, old := range variants {
		old.order = i
		// Nobody changes settings this often; and it bounds the search.
		later := variants[i+1 : min(i+1+4*maxChosenCaps, len(variants))]
		next := slices.IndexFunc(later, func(v *Settings) bool { return v.replaces(old) })
		if next < 0 {
			continue
		}
		old.replacedBy = later[next]
		if old.Requests.Count() >= MinReplacing {
			later[next].replaced = old
		}
	}
}

// replaces reports whether v took over when old stopped. A fiftieth of either
// may overlap, as in a rolling deployment.
func (v *Settings) replaces(old *Settings) bool {
	starts, oldStarts := v.Requests.Starts(), old.Requests.Starts()
	if v.Requests.Count() < MinReplacing || v.Cap.State == record.CapUnknown || oldStarts.To >= starts.To {
		return false
	}
	if oldStarts.To < starts.From {
		return true
	}
	v.findBulk()
	old.findBulk()
	return old.late.V < v.early.V
}

func (v *Settings) findBulk() {
	if v.early.Known {
		return
	}
	n := v.Requests.Count()
	var passed int64
	for _, p := range v.Requests.Points().ByTime() {
		if passed <= n/50 {
			v.early = record.Some(p.AtMS)
		}
		if passed <= n-1-n/50 {
			v.late = record.Some(p.AtMS)
		}
		passed += p.Weight
	}
}

// current returns the variants that were in use at the period's end.
func (f *family) current() []*Settings {
	return slices.DeleteFunc(slices.Clone(f.variants), func(v *Settings) bool { return v.replacedBy != nil })
}

// MaxTokens is known if there is one cap.
func (v *Settings) MaxTokens() record.Opt[int64] {
	return record.Opt[int64]{V: v.Cap.Tokens, Known: v.Cap.State == record.CapSet}
}
