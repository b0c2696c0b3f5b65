package report

import (
	"math"
	"slices"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A Price is an API's for a million tokens, in the report's currency.
type Price struct {
	Input, Output float64
	// CachedInput is Input if it is unknown.
	CachedInput record.Opt[float64]
}

// Cost sets the hardware's cost beside an API's for the same tokens, over the observed time.
type Cost struct {
	// API is what the tokens would have cost. It is unknown if over 1% of them have no price.
	API Figure `json:"api_cost"`
	// APIIsUpperBound is set when prompts that may have been cached are priced in full.
	APIIsUpperBound bool `json:"api_cost_is_upper_bound"`
	// Own is the observed time's part of the monthly cost, with the Electricity where that is known.
	// Under a filter it is the requests' share of that, by the server's time.
	Own         Figure `json:"own_cost"`
	Electricity Figure `json:"electricity_cost"`
	// These are for a million tokens, in and out together.
	APIPerMillion Figure `json:"api_per_million_tokens"`
	OwnPerMillion Figure `json:"own_per_million_tokens"`
	// BreakEven is the tokens a month, in today's mix, at which both cost the same.
	// BreakEvenScale is that ÷ TokensPerMonth.
	TokensPerMonth Figure      `json:"tokens_per_month"`
	BreakEven      Figure      `json:"break_even_tokens_per_month"`
	BreakEvenScale Figure      `json:"break_even_scale"`
	Estimated      bool        `json:"estimated"`
	Models         []ModelCost `json:"models"`
}

// A ModelCost is one served model's part of a [Cost].
type ModelCost struct {
	Model            string `json:"model"`
	PromptTokens     int64  `json:"prompt_tokens"`
	CachedTokens     int64  `json:"cached_tokens"`
	CompletionTokens int64  `json:"completion_tokens"`
	API              Figure `json:"api_cost"`
}

// month is a twelfth of a year, in seconds.
const month = 365.25 * 24 * 3600 / 12

// maxUnpriced lets a stray request to another model pass.
const maxUnpriced = 0.01

// newCost returns nil without settings.
func newCost(s *summary.Summary, opts *Options, hosts []Host) *Cost {
	hardware, electricity := ownCost(s, opts, hosts)
	if len(opts.Prices) == 0 && !hardware.Known {
		return nil
	}
	bills := s.Bills(s.Requests, opts.prices())
	c := &Cost{Estimated: s.Requests.Any(record.CompletionEstimated), Models: listOf(bills, newModelCost)}
	api := sumOfBills(bills)
	tokens := api.tokens
	c.APIIsUpperBound = slices.ContainsFunc(bills, func(b *summary.Bill) bool { return b.CacheUnknown })
	perMonth := summary.Ratio(tokens*month, s.Observed().Seconds())
	if slices.ContainsFunc(hosts, func(h Host) bool { return h.Silent && h.Requests.Known }) {
		// Its silence would count as time without traffic.
		perMonth = summary.Value{}
	}
	c.TokensPerMonth = figure.Round(perMonth)
	own := hardware.V + electricity.V
	if hardware.Known {
		c.Own = figure.Of(own)
		c.Electricity = figure.Round(electricity)
		c.OwnPerMillion = figure.Round(summary.Ratio(own, tokens/1e6))
	}
	if !api.cost().Known {
		return c
	}
	c.API = figure.Round(api.cost())
	c.APIPerMillion = figure.Of(api.priced / tokens * 1e6)
	if scale := summary.Ratio(own, api.priced); hardware.Known && scale.Known && perMonth.Known {
		c.BreakEvenScale = figure.Round(scale)
		c.BreakEven = figure.Of(scale.V * perMonth.V)
	}
	return c
}

// An apiBill is the sum of several models' bills.
type apiBill struct{ priced, tokens, unpricedTokens float64 }

func sumOfBills(bills []*summary.Bill) (sum apiBill) {
	for _, bill := range bills {
		sum.priced += bill.Cost.V
		sum.tokens += bill.Tokens()
		if !bill.Cost.Known {
			sum.unpricedTokens += bill.Tokens()
		}
	}
	return sum
}

func (b *apiBill) add(other apiBill) {
	b.priced += other.priced
	b.tokens += other.tokens
	b.unpricedTokens += other.unpricedTokens
}

func (b *apiBill) cost() summary.Value {
	return summary.Value{V: b.priced, Known: b.tokens > 0 && b.unpricedTokens <= maxUnpriced*b.tokens}
}

func newModelCost(bill *summary.Bill) ModelCost {
	return ModelCost{
		Model:            bill.Model,
		PromptTokens:     int64(math.Round(bill.Read + bill.Cached)),
		CachedTokens:     int64(math.Round(bill.Cached)),
		CompletionTokens: int64(bill.Completion),
		API:              figure.Round(bill.Cost),
	}
}

func (o *Options) prices() map[string]summary.Price {
	prices := map[string]summary.Price{}
	for model, p := range o.Prices {
		cached := p.CachedInput.Or(record.Some(p.Input)).V
		prices[record.ModelName(model)] = summary.Price{Input: p.Input, CachedInput: cached, Output: p.Output}
	}
	return prices
}

// ownCost is the part of the machines' cost that the report is about. Without a filter, idle machines are in it too.
func ownCost(s *summary.Summary, opts *Options, hosts []Host) (hardware, electricity summary.Value) {
	all := expensesOf(s, opts, hosts)
	if !s.Filtered() {
		return all.sum(func(*expense) float64 { return 1 })
	}
	wanted := map[string]int64{}
	for _, c := range s.Requests {
		wanted[c.Kind.Upstream] += c.OwnTime
	}
	return all.partOf(wanted)
}
