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
	// superseded is set if another took over from it.
	superseded bool
	// successor is that other one, if it has requests in the period.
	successor *Settings
	// replaced is the last that it took over from, of those that had enough requests to
	// compare, with its requests of the period before too.
	replaced *Settings
}

// maxChosenCaps is the most caps that a family is believed to have chosen.
// More are computed per request.
const maxChosenCaps = 8

func allCaps(c *rollup.Cell) rollup.Counts { return c.AllCaps() }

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
	caps := requests.Counts(allCaps)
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
	for tokens := range computed.Counts(allCaps).All() {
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
	for i, v := range variants {
		v.order = i
	}
	return variants
}

// current returns the variants that were in use at the period's end, or all if none was.
func (f *family) current() []*Settings {
	inUse := slices.DeleteFunc(slices.Clone(f.variants), func(v *Settings) bool { return v.superseded })
	if len(inUse) == 0 {
		return f.variants
	}
	return inUse
}

// MaxTokens is known if there is one cap.
func (v *Settings) MaxTokens() record.Opt[int64] {
	return record.Opt[int64]{V: v.Cap.Tokens, Known: v.Cap.State == record.CapSet}
}
