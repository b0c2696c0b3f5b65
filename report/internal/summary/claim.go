package summary

import "tacho/store/record"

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
// has added to it. set must hold all that can, but for those of merged clients.
func (s *Summary) Claim(set Set, narrow func(*record.Query)) *Claim {
	c := &Claim{Query: s.Filter}
	narrow(&c.Query)
	c.rough = s.Crowded && (c.Query.Preset != nil || c.Query.Client != "")
	for _, cell := range set {
		n, exact := cell.Count(&c.Query)
		c.N += n
		c.rough = c.rough || !exact
		if n > 0 {
			c.Set = append(c.Set, cell)
		}
	}
	return s.corrected(c)
}

// corrected gives c the count from the rows, if there has been one.
func (s *Summary) corrected(c *Claim) *Claim {
	if counted := s.recounted[keyOf(&c.Query)]; counted != nil {
		c.N = counted.N
		c.rough = false
	}
	return c
}
