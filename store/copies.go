package store

import (
	"cmp"
	"context"
	"math"
	"strings"

	"tacho/store/record"
)

// comparedAtOnce is how many requests are looked up in another database with one query.
const comparedAtOnce = 256

// comparedFields tell a request from another of the same id, as two hosts' imported logs may
// hold. They are what every release exports as it is stored.
func comparedFields() []string {
	return []string{
		"id", "client", "upstream", "started_at", "latency_ms", "ttft_ms", "api", "status", "outcome", "model",
		"served_model", "preset", "purpose", "user_agent", "address", "key_hash", "system_prompt", "prompt_tokens",
		"completion_tokens", "reasoning_tokens", "max_tokens", "finish_reason", "truncated",
	}
}

// comparablePart returns the compared fields of r, less what an export changes.
func comparablePart(r *record.Request) record.Request {
	toMicros := func(ms record.Opt[float64]) record.Opt[float64] {
		return record.Opt[float64]{V: math.Round(ms.V * 1000), Known: ms.Known}
	}
	// An export of several databases adds the host to an upstream's name.
	upstream, _, _ := strings.Cut(cmp.Or(r.Upstream, record.DefaultUpstream), "@")
	return record.Request{
		Upstream:         upstream,
		StartedAt:        r.StartedAt.UTC(),
		LatencyMS:        toMicros(r.LatencyMS),
		TTFTMS:           toMicros(r.TTFTMS),
		API:              r.API,
		Status:           r.Status,
		Outcome:          r.Outcome,
		Model:            r.Model,
		ServedModel:      r.ServedModel,
		Preset:           r.Preset,
		Purpose:          r.Purpose,
		UserAgent:        r.UserAgent,
		Address:          r.Address,
		KeyHash:          r.KeyHash,
		SystemPrompt:     r.SystemPrompt,
		PromptTokens:     r.PromptTokens,
		CompletionTokens: r.CompletionTokens,
		ReasoningTokens:  r.ReasoningTokens,
		MaxTokens:        r.MaxTokens,
		FinishReason:     r.FinishReason,
		Truncated:        r.Truncated,
	}
}

func sameRequest(a, b *record.Request) bool {
	// An export names the requests that had no client.
	return comparablePart(a) == comparablePart(b) && (a.Client == b.Client || a.Client == "" || b.Client == "")
}

// findIn returns the members' requests of those ids, with one query for each finder.
func findIn(ctx context.Context, members []*member, ids []string) (found []record.Request, _ error) {
	hosts := map[Finder][]string{}
	for _, m := range members {
		hosts[m.about.Finder] = append(hosts[m.about.Finder], m.about.ID)
	}
	keep := func(r *record.Request) error {
		found = append(found, *r)
		return nil
	}
	for finder, among := range hosts {
		if err := finder.Find(ctx, among, ids, keep, comparedFields()...); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// compare returns the ids in a page of m's requests under which one of the others has
// a copy, and those under which one has a different request.
func (m *member) compare(
	ctx context.Context, page []record.Request, others []*member,
) (copies, taken map[string]bool, _ error) {
	if len(page) == 0 {
		return nil, nil, nil
	}
	ids := make([]string, len(page))
	for i := range page {
		ids[i] = page[i].ID
	}
	theirs, err := findIn(ctx, others, ids)
	if err != nil || len(theirs) == 0 {
		return nil, nil, err
	}
	// The page may hold only a few fields.
	own, err := findIn(ctx, []*member{m}, ids)
	if err != nil {
		return nil, nil, err
	}
	ours := map[string]*record.Request{}
	for i := range own {
		ours[own[i].ID] = &own[i]
	}
	copies = map[string]bool{}
	taken = map[string]bool{}
	for i := range theirs {
		r := &theirs[i]
		if ours[r.ID] != nil && sameRequest(r, ours[r.ID]) {
			copies[r.ID] = true
		} else {
			taken[r.ID] = true
		}
	}
	return copies, taken, nil
}

// distinct visits what a scan of m's requests yields, under the set's names, less the
// copies of earlier members' requests. The scan must read the id.
func (m *member) distinct(
	ctx context.Context, visit func(*record.Request) error, scan func(visit func(*record.Request) error) error,
) error {
	if len(m.earlier) == 0 {
		return scan(func(r *record.Request) error {
			m.rename(&r.Upstream)
			return visit(r)
		})
	}
	var page []record.Request
	err := scan(func(r *record.Request) error {
		page = append(page, *r)
		if len(page) < comparedAtOnce {
			return nil
		}
		full := page
		page = page[:0]
		return m.visitDistinct(ctx, full, visit)
	})
	if err != nil {
		return err
	}
	return m.visitDistinct(ctx, page, visit)
}

func (m *member) visitDistinct(ctx context.Context, page []record.Request, visit func(*record.Request) error) error {
	copies, taken, err := m.compare(ctx, page, m.earlier)
	if err != nil {
		return err
	}
	for i := range page {
		r := &page[i]
		if copies[r.ID] {
			continue
		}
		if taken[r.ID] {
			r.ID = record.OnHost(r.ID, m.host)
		}
		m.rename(&r.Upstream)
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}
