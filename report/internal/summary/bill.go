package summary

import (
	"cmp"

	"tacho/store/record"
)

// A Price is an API's, for a million tokens.
type Price struct{ Input, CachedInput, Output float64 }

// A Bill is what one model's tokens would have cost.
type Bill struct {
	Model string
	// Read and Cached are the prompt tokens.
	Read, Cached, Completion float64
	// Cost is unknown for a model without a price.
	Cost Value
	// CacheUnknown is set if prompts that may have been cached are priced in full, and that matters.
	CacheUnknown bool
}

// Tokens are those in and out.
func (b *Bill) Tokens() float64 { return b.Read + b.Cached + b.Completion }

// Bills prices some of the requests, for each model that answered. The price of "" is any other's.
func (s *Summary) Bills(set Set, prices map[string]Price) (bills []*Bill) {
	for _, model := range set.WithAny(record.PromptKnown | record.CompletionKnown).GroupBy(Served) {
		bill := &Bill{Model: model.Name, Completion: float64(model.Sum(completion))}
		for _, c := range model.Set {
			m := s.Machine(c.Kind.Upstream)
			bill.Read += m.uncached(c)
			bill.Cached += float64(c.Prompt) - m.uncached(c)
			silent := c.Prompt > 0 && !c.Kind.Marks.Has(record.CachedKnown|record.Scoring) && !m.silentHits.Known
			bill.CacheUnknown = bill.CacheUnknown || silent
		}
		price, priced := priceOf(prices, model.Name, model.Commonest(Asked))
		cost := bill.Read*price.Input + bill.Cached*price.CachedInput + bill.Completion*price.Output
		bill.Cost = Value{V: cost / 1e6, Known: priced}
		bill.CacheUnknown = bill.CacheUnknown && price.CachedInput < price.Input
		bills = append(bills, bill)
	}
	return bills
}

func priceOf(prices map[string]Price, served, asked string) (Price, bool) {
	for _, name := range []string{served, cmp.Or(asked, served), ""} {
		if price, found := prices[name]; found {
			return price, true
		}
	}
	return Price{}, false
}
