// Package sighted works out the sightings of requests as they are stored.
package sighted

import "tacho/store/record"

// A Set collects what some requests show.
type Set map[seen]record.Span

// seen is built without allocating, as nearly every request repeats one.
type seen struct {
	combination                     record.Combination
	client, agent, address, keyHash string
	test                            bool
}

// Add counts r if it is a generation that the server took.
func (s Set) Add(r *record.Request) {
	failed := r.Outcome == record.Rejected || r.Outcome == record.UpstreamError
	if failed || r.Purpose == record.PurposeCalibration || !r.API.Generates() {
		return
	}
	key := seen{
		combination: r.Combination(),
		client:      r.Client,
		agent:       r.UserAgent,
		address:     r.Address,
		keyHash:     r.KeyHash,
		test:        r.Purpose == record.PurposeTest,
	}
	span := record.Span{From: r.StartedAt, To: r.StartedAt}
	if earlier, ok := s[key]; ok {
		span = span.Cover(earlier)
	}
	s[key] = span
}

// Spans returns the first and the last start of each sighting's requests.
func (s Set) Spans() map[record.Sighting]record.Span {
	spans := map[record.Sighting]record.Span{}
	for key, at := range s {
		sender := record.Request{Client: key.client, UserAgent: key.agent, Address: key.address, KeyHash: key.keyHash}
		for _, sighting := range append(key.combination.Parts(), key.combination.Together(key.test), sender.Sender()) {
			span := at
			if earlier, ok := spans[sighting]; ok {
				span = span.Cover(earlier)
			}
			spans[sighting] = span
		}
	}
	return spans
}
