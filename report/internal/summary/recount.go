package summary

import (
	"cmp"
	"context"

	"tacho/store/record"
)

// A claimKey is what one summary's queries differ in.
type claimKey struct {
	upstream, client  string
	show              record.Selection
	production        bool
	minTokens, window int64
	preset            *record.Preset
	combination       *record.Combination
	failure           record.ErrorKind
	// during stands for the stretches, which are too many to compare.
	during    record.Span
	stretches int
}

func keyOf(q *record.Query) claimKey {
	key := claimKey{
		failure:     q.Error,
		upstream:    q.Upstream,
		client:      q.Client,
		show:        q.Show,
		production:  q.Production,
		minTokens:   q.MinTokens,
		window:      q.Window,
		preset:      q.Preset,
		combination: q.Combination,
	}
	if q.During != nil && len(*q.During) > 0 {
		key.stretches = len(*q.During)
		key.during = (*q.During)[0].Cover((*q.During)[key.stretches-1])
	}
	return key
}

// Recount counts from the rows those claims that rollups could not count exactly. That takes
// thousands of callers, or a chosen cap or system prompt among very many others. It reports
// whether there were any: the summary then gives their exact counts, and should be judged again.
func (s *Summary) Recount(ctx context.Context, source Source, claims []*Claim) (bool, error) {
	index := claimIndex{}
	for _, c := range claims {
		if !c.rough {
			continue
		}
		s.recount(c.Query, index)
		if c.Query.Preset != nil {
			// A preset's claims are told as a part of its answers.
			answers := s.Filter
			answers.Preset = c.Query.Preset
			answers.Show = record.ShowAnswers
			s.recount(answers, index)
		}
	}
	if len(index) == 0 {
		return false, nil
	}
	return true, source.Requests(ctx, s.Filter.Span, func(r *record.Request) error {
		index.count(r, s.Filter.Rules)
		return nil
	}, record.KindFields()...)
}

func (s *Summary) recount(q record.Query, index claimIndex) {
	if s.recounted == nil {
		s.recounted = map[claimKey]*Claim{}
	}
	if s.recounted[keyOf(&q)] != nil {
		return
	}
	c := &Claim{Query: q}
	s.recounted[keyOf(&q)] = c
	about := subjectOf(&q)
	index[about] = append(index[about], c)
}

// A claimIndex lets a row be tried against only the few claims that it can be part of.
type claimIndex map[subject][]*Claim

// A subject has one part set, or none for a claim about anyone's requests.
type subject struct {
	family      record.Family
	client      string
	combination record.Combination
	// combined tells the empty combination from none.
	combined bool
}

func subjectOf(q *record.Query) subject {
	switch {
	case q.Preset != nil:
		return subject{family: q.Preset.Family}
	case q.Combination != nil:
		return subject{combination: *q.Combination, combined: true}
	}
	return subject{client: q.Client}
}

func (index claimIndex) count(r *record.Request, rules record.Rules) {
	kind := r.Kind()
	kind.Client = rules.NameOf(&kind)
	subjects := [...]subject{
		{},
		{family: kind.Family(rules)},
		{client: cmp.Or(kind.Client, record.Unnamed)},
		{combination: r.Combination(), combined: true},
	}
	for _, about := range subjects {
		for _, c := range index[about] {
			if c.Query.Matches(r) {
				c.N++
			}
		}
	}
}
