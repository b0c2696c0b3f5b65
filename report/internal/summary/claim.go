package summary

import (
	"context"

	"tacho/store/record"
)

// A Claim is a set of requests, and the query that lists them. Nothing but that
// query chooses them, so the count and the list cannot differ.
type Claim struct {
	Query record.Query
	// Set holds the cells that the query admits. With MinTokens or Window it takes
	// only some of their requests.
	Set Set
	N   int64
	// rough is set if N lacks requests that were counted together with others.
	rough bool
}

// Claim returns the requests among set that match the summary's filter, once narrow
// has added to it. set must hold all that can.
func (s *Summary) Claim(set Set, narrow func(*record.Query)) *Claim {
	c := &Claim{Query: s.Filter, rough: s.Crowded}
	narrow(&c.Query)
	for _, cell := range set {
		n, exact := cell.Count(&c.Query)
		c.N += n
		c.rough = c.rough || !exact
		if n > 0 {
			c.Set = append(c.Set, cell)
		}
	}
	return c
}

// Recount makes the claims' counts exact, from the rows, where rollups could not. That
// takes thousands of callers, or a chosen cap among thousands of computed ones.
func (s *Summary) Recount(ctx context.Context, source Source, claims []*Claim) error {
	// Each row is tried only against the claims about its client, or about none.
	byClient := map[string][]*Claim{}
	for _, c := range claims {
		if c.rough {
			c.N = 0
			c.rough = false
			byClient[c.client()] = append(byClient[c.client()], c)
		}
	}
	if len(byClient) == 0 {
		return nil
	}
	return source.Requests(ctx, s.Filter.Span, func(r *record.Request) error {
		count := func(claims []*Claim) {
			for _, c := range claims {
				if c.Query.Matches(r) {
					c.N++
				}
			}
		}
		count(byClient[""])
		if name := s.Filter.Rules.Name(r); name != "" {
			count(byClient[name])
		}
		return nil
	}, record.KindFields()...)
}

// client is the only one whose requests can match, or "".
func (c *Claim) client() string {
	switch q := &c.Query; {
	case q.Preset != nil && q.Preset.Client != "":
		return q.Preset.Client
	case q.Client != record.Unnamed:
		return q.Client
	}
	return ""
}
