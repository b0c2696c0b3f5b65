package postgres

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5"

	"tacho/internal/search"
	"tacho/store"
	"tacho/store/postgres/postgrestest"
	"tacho/store/record"
)

// midnight starts a day that is long enough ago to be rolled up.
func midnight() time.Time { return time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -3) }

func openStore(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, s.Close()) })
	return s
}

func membersOf(t testing.TB, s *Store) []store.Member {
	t.Helper()
	members, err := s.Members(t.Context())
	succeed(t, err)
	return members
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func idsInto(ids *[]string) func(*record.Request) error {
	return func(r *record.Request) error {
		*ids = append(*ids, r.ID)
		return nil
	}
}

// variedRequests start within two hours of midnight, many at one moment, and some run for long.
func variedRequests(count int) []record.Request {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	requests := make([]record.Request, count)
	for i := range requests {
		r := newRequest(i, midnight().Add(time.Duration(random.IntN(720))*10*time.Second))
		r.Upstream = pick("a", "ab", "")
		r.Model = pick("m", "m:latest", "n", "")
		r.Client = pick("", "tagger", "what?")
		r.User = pick("", "ann", "bo")
		r.Preset = pick("", "short")
		r.Outcome = record.Outcome(pick(string(record.OK), string(record.ClientLeft), string(record.Rejected)))
		r.LatencyMS = record.Some([]float64{0.5, 900, 10_000, 61_000, 700_000, 5e6}[random.IntN(6)])
		r.Truncated = record.Opt[bool]{V: i%4 == 0, Known: i%2 == 0}
		if i%5 > 0 {
			r.CompletionTokens = record.Some(int64(random.IntN(20) - 1))
		}
		requests[i] = r
	}
	return requests
}

// twins are the same requests in a file and in a store.
type twins struct {
	file     *store.DB
	database *postgrestest.Database
	central  store.Member
}

// newTwins reads the store as a role that can only read, beside another host's requests.
func newTwins(t *testing.T, requests []record.Request) twins {
	database := server.Database(t)
	p := openPool(t, database.URL)
	insertRequests(t, p, "one", requests...)
	insertRequests(t, p, "other", newRequest(0, midnight()), newRequest(-1, midnight().Add(time.Hour)))
	reader, err := database.NewRole("secret", "USAGE ON SCHEMA tacho", "SELECT ON ALL TABLES IN SCHEMA tacho")
	succeed(t, err)
	file, err := store.Create(t.Context(), filepath.Join(t.TempDir(), "tacho.db"))
	succeed(t, err)
	t.Cleanup(func() { succeed(t, file.Close()) })
	succeed(t, file.Load(t.Context(), func(l *store.Loader) error {
		for i := range requests {
			l.Request(&requests[i])
		}
		return nil
	}))
	return twins{file: file, database: database, central: membersOf(t, openStore(t, reader))[0]}
}

func TestAHostReadsAsItsFileDoes(t *testing.T) {
	t.Parallel()
	both := newTwins(t, variedRequests(3*firstPage))
	compare := func(what string, scan func(store.Member, func(*record.Request) error) error) {
		t.Helper()
		var want, got []string
		succeed(t, scan(both.file, idsInto(&want)))
		succeed(t, scan(both.central, idsInto(&got)))
		if len(want) == 0 {
			t.Errorf("%s finds nothing to compare", what)
		}
		expect(t, what, got, want)
	}
	at := midnight().Add(time.Hour)
	for _, margin := range []time.Duration{0, 10 * time.Second, 20 * time.Minute} {
		compare("reaching by "+margin.String(), func(m store.Member, visit func(*record.Request) error) error {
			return m.Reaching(t.Context(), at, margin, visit, "id")
		})
	}
	scans := []search.Scan{
		{}, {NewestFirst: true},
		{Query: record.Query{Upstream: "ab@host", Client: "what?"}},
		{Query: record.Query{User: "ann", Model: "m"}},
		{Query: record.Query{MinTokens: 10, Show: record.ShowCut}},
		{Query: record.Query{Show: record.ShowFailed}, NewestFirst: true},
	}
	for _, column := range []string{"completion_tokens", "latency_ms"} {
		known := &search.Key{Value: record.Some(8.5), At: at.UnixMicro()}
		tied := &search.Key{Value: record.Some(900.0), At: at.UnixMicro()}
		order := search.Order{Column: column, Ascending: true}
		scans = append(scans,
			search.Scan{Window: &search.Window{Order: order, First: known, Last: tied}},
			search.Scan{Window: &search.Window{Order: search.Order{Column: column}, First: tied}})
	}
	unknown := &search.Key{At: at.UnixMicro()}
	scans = append(scans, search.Scan{Window: &search.Window{Order: search.Order{Column: "ttft_ms"}, First: unknown}})
	for i, scan := range scans {
		scan.Query.Span = record.Span{From: midnight().Add(time.Minute), To: at.Add(50 * time.Minute)}
		compare("scan "+strconv.Itoa(i), func(m store.Member, visit func(*record.Request) error) error {
			return m.Sift(t.Context(), &scan, visit)
		})
	}
	for _, id := range []string{"0", "7", "-1", "\x00\xff"} {
		want, err := both.file.Request(t.Context(), id)
		succeed(t, err)
		got, err := both.central.Request(t.Context(), id)
		succeed(t, err)
		expect(t, "request "+id, got, want)
	}
	for user, want := range map[string]bool{"ann": true, "an": false} {
		got, err := both.central.HasUser(t.Context(), record.AllTime(), user)
		succeed(t, err)
		expect(t, "having "+user, got, want)
	}
}

func TestAnOldImportIsSplitAtItsSilences(t *testing.T) {
	t.Parallel()
	start := midnight().AddDate(0, 0, -100)
	var requests []record.Request
	for i, day := range []int{0, 1, 5, 20, 21, 40, 44} {
		requests = append(requests, newRequest(i, start.AddDate(0, 0, day)))
	}
	end := start.AddDate(0, 0, 44).Add(time.Millisecond)
	both := newTwins(t, requests)
	succeed(t, postgrestest.Exec(both.database.URL, fmt.Sprintf(
		"INSERT INTO tacho.uptime VALUES (1, 'a', 'import', '%s', '%s')",
		start.Format(record.TimeLayout), end.Format(record.TimeLayout))))
	file, err := sql.Open("sqlite", both.file.Path())
	succeed(t, err)
	_, err = file.Exec("INSERT INTO uptime VALUES ('a', 'import', ?, ?)", start.UnixMicro(), end.UnixMicro())
	succeed(t, err)
	succeed(t, file.Close())

	want, err := both.file.Facts(t.Context(), record.AllTime())
	succeed(t, err)
	got, err := both.central.Facts(t.Context(), record.AllTime())
	succeed(t, err)
	expect(t, "the number of stretches", len(got.Uptime), 3)
	expect(t, "the facts", got, want)
}

func TestManyHostsAreMergedOverOneConnection(t *testing.T) {
	t.Parallel()
	const hosts, each = 8, firstPage + 50
	database := server.Database(t)
	p := openPool(t, database.URL)
	for host := range hosts {
		var requests []record.Request
		for i := range each {
			n := i*hosts + host
			requests = append(requests, newRequest(n, midnight().Add(time.Duration(n)*time.Second)))
		}
		insertRequests(t, p, fmt.Sprintf("host-%02d", host), requests...)
	}
	reader, err := database.NewRole("secret", "pg_read_all_data")
	succeed(t, err)
	s := openStore(t, reader+"?pool_max_conns=1&default_query_exec_mode=simple_protocol")
	set, err := store.NewSet(t.Context(), membersOf(t, s)...)
	succeed(t, err)
	next := 0
	succeed(t, set.Requests(t.Context(), record.AllTime(), func(r *record.Request) error {
		if r.ID != strconv.Itoa(next) {
			return fmt.Errorf("request %s came in place of %d", r.ID, next)
		}
		next++
		if next%1000 != 0 {
			return nil
		}
		_, err := set.Request(t.Context(), r.ID)
		return err
	}))
	expect(t, "the number of requests", next, hosts*each)

	var found []string
	succeed(t, s.Find(t.Context(), []string{"host-01", "host-02"}, []string{"0", "1", "10", "none"}, idsInto(&found)))
	slices.Sort(found)
	expect(t, "those found on two hosts", found, []string{"1", "10"})
}

func TestSamplesArePagedWithinAMoment(t *testing.T) {
	t.Parallel()
	p := openPool(t, server.Database(t).URL)
	insertRequests(t, p, "one")
	var want, got []record.GPUSample
	for i := range 6 * firstPage {
		at := midnight().Add(time.Duration(i/100) * time.Second)
		upstream := fmt.Sprintf("u%d", i%100/10)
		span := record.Span{From: at, To: at}
		want = append(want, record.GPUSample{Upstream: upstream, GPU: strconv.Itoa(i % 10), Span: span})
	}
	succeed(t, p.update(t.Context(), func(tx pgx.Tx) error {
		_, err := insertRows(t.Context(), tx, table{name: "gpu_samples"}, 1, want)
		return err
	}))
	succeed(t, membersOf(t, newStore(p))[0].GPUSamples(t.Context(), record.AllTime(), func(s *record.GPUSample) error {
		got = append(got, *s)
		s.Upstream = "renamed"
		return nil
	}))
	expect(t, "the samples", got, want)
}

func TestNotesOfTheStoreKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	url := server.Database(t).URL
	insertRequests(t, openPool(t, url), "a host")
	succeed(t, postgrestest.Exec(url, "INSERT INTO tacho.notes (host, id, at, text) VALUES (1, 1, now(), 'its own')"))
	first := record.Note{At: midnight(), Text: "raised the cap"}
	succeed(t, AddNote(t.Context(), url, &first))
	if AddNote(t.Context(), url, &record.Note{At: midnight(), Text: "no", Corrects: record.Some[int64](2)}) == nil {
		t.Error("a note corrected one that the store does not have")
	}
	second := record.Note{At: midnight(), Text: "lowered it", Corrects: first.ID}
	succeed(t, AddNote(t.Context(), url, &second))

	set, err := store.NewSet(t.Context(), membersOf(t, openStore(t, url))...)
	succeed(t, err)
	facts, err := set.Background(t.Context(), record.AllTime())
	succeed(t, err)
	if len(facts.Notes) != 3 {
		t.Fatalf("the notes are %+v, want three", facts.Notes)
	}
	expect(t, "the store's notes", facts.Notes[:2], []record.Note{first, second})
}

func TestEachHostHasItsOwnSightings(t *testing.T) {
	t.Parallel()
	url := server.Database(t).URL
	p := openPool(t, url)
	for _, name := range []string{"a", "b", "c"} {
		insertRequests(t, p, name)
	}
	members := membersOf(t, newStore(p))
	for _, seen := range []time.Time{midnight(), midnight().Add(-time.Hour)} {
		_, err := p.Exec(t.Context(), `INSERT INTO tacho.sightings VALUES (3, 'key', $1, $1)
			ON CONFLICT (host, key) DO UPDATE SET first_at = $1`, seen)
		succeed(t, err)
		var firsts []time.Time
		for _, m := range members {
			first, err := m.FirstSeen(t.Context(), "key")
			succeed(t, err)
			firsts = append(firsts, first)
		}
		expect(t, "the first sightings", firsts, []time.Time{{}, {}, seen})
	}
}
