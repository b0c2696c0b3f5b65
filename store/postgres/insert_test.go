package postgres

import (
	"crypto/rand"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tacho/store/record"
)

func newRequest(n int, at time.Time) record.Request {
	return record.Request{
		ID:        strconv.Itoa(n),
		StartedAt: at,
		Upstream:  "a",
		API:       record.Chat,
		Outcome:   record.OK,
		LatencyMS: record.Some(1.0),
	}
}

// insertRequests sends them as the host of that name.
func insertRequests(t testing.TB, p *pool, name string, requests ...record.Request) (result outcome) {
	t.Helper()
	succeed(t, p.migrate(t.Context()))
	succeed(t, p.update(t.Context(), func(tx pgx.Tx) error {
		host, err := register(t.Context(), tx, Origin{Identity: name, Name: name})
		if err == nil {
			result, err = insertRows(t.Context(), tx, table{name: "requests"}, host, requests)
		}
		return err
	}))
	return result
}

func TestOnlyTheRowsThatPostgreSQLCannotHoldAreRefused(t *testing.T) {
	p := openPool(t, server.Database(t).URL)
	requests := make([]record.Request, 2*fewestCopied)
	for i := range requests {
		requests[i] = newRequest(i, time.Now())
	}
	if got := insertRequests(t, p, "one", requests[:fewestCopied]...); got.added != fewestCopied || got.refusal != nil {
		t.Errorf("new rows gave %+v", got)
	}
	requests[300].Model = "a\x00b\xffc"
	requests[301].LatencyMS = record.Some(1e300)
	for range 200 {
		requests[310].ID += rand.Text()
	}
	requests[320].StartedAt = time.Date(-9000, 1, 1, 0, 0, 0, 0, time.UTC)
	requests[330].LatencyMS = record.Opt[float64]{}
	got := insertRequests(t, p, "one", requests...)
	if got.added != fewestCopied-3 || !slices.Equal(got.refused, []int{310, 320, 330}) || got.refusal == nil {
		t.Errorf("old, odd and bad rows gave %+v", got)
	}
	var model string
	succeed(t, p.QueryRow(t.Context(), "SELECT model FROM tacho.requests WHERE id = '300'").Scan(&model))
	if model != "a\uFFFDb\uFFFDc" {
		t.Errorf("the model is stored as %q", model)
	}
}
