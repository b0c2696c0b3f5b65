package store

import (
	"context"
	"database/sql"
	"strings"

	"tacho/store/record"
)

// comparedAtOnce is how many requests are looked up in another database with one query.
const comparedAtOnce = 256

// An identity tells a request from another of the same id, as two hosts' imported logs may hold.
type identity struct {
	// client stands apart, since an export names the requests that had none.
	client string
	rest   string
}

// identitySQL is made of what every release exports as it is stored. An export of
// several databases adds the host to an upstream's name.
const identitySQL = `SELECT id, coalesce(client, ''), json_array(
	substr(coalesce(upstream, ?1), 1, instr(coalesce(upstream, ?1) || '@', '@') - 1),
	started_at, round(latency_ms, 3), round(ttft_ms, 3), api, status, outcome, model, served_model, preset, purpose,
	user_agent, address, key_hash, system_prompt, prompt_tokens, completion_tokens, reasoning_tokens, max_tokens,
	finish_reason, truncated) FROM requests`

func (a identity) same(b identity) bool {
	return a.rest == b.rest && (a.client == b.client || a.client == "" || b.client == "")
}

// identities returns, by id, those of the stored requests that have the id of one in page.
func (db *DB) identities(ctx context.Context, page []record.Request) (map[string]identity, error) {
	if len(page) == 0 {
		return nil, nil
	}
	args := []any{record.DefaultUpstream}
	for i := range page {
		args = append(args, page[i].ID)
	}
	found := map[string]identity{}
	err := db.query(ctx, func(rows *sql.Rows) error {
		var id string
		var request identity
		err := rows.Scan(&id, &request.client, &request.rest)
		found[id] = request
		return err
	}, identitySQL+" WHERE id IN (?"+strings.Repeat(", ?", len(page)-1)+")", args...)
	return found, err
}

// compare returns the ids in a page of db's requests under which one of the others has
// a copy, and those under which one has a different request.
func (db *DB) compare(
	ctx context.Context, page []record.Request, others ...*DB,
) (copies, taken map[string]bool, err error) {
	copies = map[string]bool{}
	taken = map[string]bool{}
	var ours map[string]identity
	for _, other := range others {
		theirs, err := other.identities(ctx, page)
		if err == nil && len(theirs) > 0 && ours == nil {
			ours, err = db.identities(ctx, page)
		}
		if err != nil {
			return nil, nil, err
		}
		for id, request := range theirs {
			if request.same(ours[id]) {
				copies[id] = true
			} else {
				taken[id] = true
			}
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
	earlier := make([]*DB, len(m.earlier))
	for i, other := range m.earlier {
		earlier[i] = other.DB
	}
	copies, taken, err := m.compare(ctx, page, earlier...)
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
