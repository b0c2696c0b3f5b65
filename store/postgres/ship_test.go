package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"tacho/store"
	"tacho/store/postgres/postgrestest"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A sendingHost is a file, with a writer and a sender while it runs.
type sendingHost struct {
	t        *testing.T
	database *postgrestest.Database
	options  store.WriterOptions
	writer   *store.Writer
	central  *watchedCentral
	sender   *store.Sender
}

// A watchedCentral counts the requests that it delivers, and lets a test act before they are acknowledged.
type watchedCentral struct {
	*Central
	requests  int
	delivered func() error
}

func (c *watchedCentral) Deliver(ctx context.Context, s *store.Shipment) (store.Mark, error) {
	mark, err := c.Central.Deliver(ctx, s)
	if err == nil {
		c.requests += len(s.Requests)
	}
	if once := c.delivered; err == nil && once != nil {
		c.delivered = nil
		err = once()
	}
	return mark, err
}

func newSendingHost(t *testing.T) *sendingHost {
	t.Parallel()
	h := &sendingHost{t: t, database: server.Database(t)}
	h.options = store.WriterOptions{
		Path: filepath.Join(t.TempDir(), "tacho.db"),
		Sent: true,
		Log:  slog.New(slog.DiscardHandler),
	}
	return h
}

func (h *sendingHost) start() {
	writer := store.NewWriter(h.options)
	central, err := NewCentral(h.database.URL, "gpu-1", h.options.Log)
	succeed(h.t, err)
	h.t.Cleanup(func() {
		central.Close()
		succeed(h.t, writer.Close())
	})
	h.writer = writer
	h.central = &watchedCentral{Central: central}
	h.sender = store.NewSender(writer, h.central)
	h.await("the file is open", func() bool { return writer.Health().Fault == nil })
}

func (h *sendingHost) stop() { succeed(h.t, h.writer.Close()) }

func (h *sendingHost) await(what string, holds func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("never happened: %s", what)
		}
	}
}

// load writes as another process does.
func (h *sendingHost) load(fill func(*store.Loader)) {
	h.t.Helper()
	db, err := store.Create(h.t.Context(), h.options.Path)
	succeed(h.t, err)
	defer db.Close()
	succeed(h.t, db.Load(h.t.Context(), func(l *store.Loader) error { fill(l); return nil }))
}

// add stores n requests, and a row of every other kind, all around at.
func (h *sendingHost) add(name string, n int, at time.Time) {
	h.t.Helper()
	h.load(func(l *store.Loader) {
		for i := range n {
			l.Request(&record.Request{
				ID:        fmt.Sprint(name, i),
				StartedAt: at.Add(time.Duration(i) * time.Microsecond),
				Upstream:  "default",
				API:       record.Chat,
				Client:    name,
				LatencyMS: record.Some(0.1 * float64(i)),
			})
		}
		span := record.Span{From: at, To: at.Add(time.Millisecond)}
		l.Uptime(name, record.Uptime{Upstream: "default", Span: span})
		l.GPUSample(&record.GPUSample{Upstream: "default", GPU: "0", Span: span, PowerW: record.Some(71.3)})
		l.ServerSample(&record.ServerSample{Upstream: "default", Span: span, Running: record.Some[int64](3)})
		l.Traits([]record.Trait{{At: at, Upstream: "default", Key: record.TraitGPU, Value: name, Origin: "probe"}})
		l.Calibration(&record.Calibration{ID: name, Span: span})
		l.Note(&record.Note{At: at, Text: name})
	})
}

func (h *sendingHost) exec(statement string) {
	h.t.Helper()
	db, err := sql.Open("sqlite", "file:"+h.options.Path+"?_pragma=busy_timeout(5000)")
	succeed(h.t, err)
	defer db.Close()
	_, err = db.Exec(statement)
	succeed(h.t, err)
}

func (h *sendingHost) send() {
	h.t.Helper()
	succeed(h.t, h.sender.Send(h.t.Context()))
}

func (h *sendingHost) rows() (local, central postgrestest.Rows) {
	h.t.Helper()
	local, central, err := h.database.SentRows(h.t.Context(), h.options.Path)
	succeed(h.t, err)
	return local, central
}

// expect sends, and checks that the store has the file's rows, those that are given, and no others.
func (h *sendingHost) expect(besides ...string) {
	h.t.Helper()
	h.send()
	local, central := h.rows()
	want := slices.Compact(slices.Sorted(slices.Values(append(local, besides...))))
	if diff := cmp.Diff(want, []string(central)); diff != "" || len(local) == 0 {
		h.t.Fatalf("of %d rows, the store lacks (-) or adds (+):\n%s", len(local), diff)
	}
	if lag := h.sender.Lag(); !lag.Known || lag.Records != 0 || lag.Behind != 0 {
		h.t.Errorf("with all sent, the lag is %+v", lag)
	}
}

func (h *sendingHost) number(query string) (n int64) {
	h.t.Helper()
	succeed(h.t, openPool(h.t, h.database.URL).QueryRow(h.t.Context(), query).Scan(&n))
	return n
}

func (h *sendingHost) backUp() (restore func()) {
	db, err := store.Open(h.t.Context(), h.options.Path)
	succeed(h.t, err)
	defer db.Close()
	succeed(h.t, db.Backup(h.t.Context(), h.options.Path+".backup"))
	return func() {
		h.stop()
		succeed(h.t, os.Rename(h.options.Path+".backup", h.options.Path))
		h.start()
	}
}

func daysAgo(days int) time.Time { return time.Now().AddDate(0, 0, -days) }

func TestHistoryAndLaterChangesAreSentOnce(t *testing.T) {
	h := newSendingHost(t)
	h.add("history", 300, daysAgo(3))
	// These are more than one shipment takes, with pairs that end at one moment.
	h.exec(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5100)
		INSERT INTO gpu_samples (upstream, gpu, from_at, to_at) SELECT 'default', i % 2, 0, i / 2 FROM n;
		INSERT INTO counters VALUES (60000000, 'default', 1, 2)`)
	h.start()
	h.expect()

	h.add("late", 5, daysAgo(30))
	h.exec("UPDATE counters SET other = 7; UPDATE uptime SET to_at = to_at + 1; UPDATE sightings SET first_at = 1")
	// What changes while its earlier state is on the way must follow.
	h.central.delivered = func() error {
		h.exec("UPDATE counters SET lost = 9")
		h.load(func(l *store.Loader) {
			l.Calibration(&record.Calibration{ID: "late", Span: record.Span{From: daysAgo(30), To: daysAgo(29)}})
		})
		return nil
	}
	h.send()
	h.expect()
	if h.central.requests != 305 {
		t.Errorf("%d requests were delivered, want 305", h.central.requests)
	}
}

func TestImportsThatJoinLeaveOneRun(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	for i := range 2 {
		r := &record.Request{ID: fmt.Sprint(i), LatencyMS: record.Some(1.0)}
		r.StartedAt = daysAgo(9).Add(-time.Duration(i) * time.Minute)
		_, err := store.Import(t.Context(), h.options.Path, func(_ context.Context, add func(*record.Request)) error {
			add(r)
			return nil
		})
		succeed(t, err)
		h.expect()
	}
}

func TestAShipmentWhoseAnswerIsLostArrivesOnce(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 250, daysAgo(1))
	lost := errors.New("the connection broke")
	h.central.delivered = func() error { return lost }
	if err := h.sender.Send(t.Context()); !errors.Is(err, lost) {
		t.Fatal(err)
	}
	h.expect()
}

func TestTwoProcessesSendOneFile(t *testing.T) {
	old := newSendingHost(t)
	old.start()
	successor := *old
	successor.start()
	old.add("a", 10, daysAgo(2))
	old.central.delivered = func() error {
		old.add("b", 10, daysAgo(1))
		return successor.sender.Send(t.Context())
	}
	old.expect()
	old.writer.Retire()
	old.writer.Request(&record.Request{ID: "last", StartedAt: time.Now(), LatencyMS: record.Some(1.0)})
	old.stop()
	successor.expect()
	if successor.central.requests != 21 {
		t.Errorf("the successor delivered %d requests, want 21", successor.central.requests)
	}
}

func TestARestoredHostTakesNothingBackAndMissesNothing(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 10, daysAgo(3))
	h.exec("INSERT INTO counters VALUES (60000000, 'default', 1, 2)")
	restore := h.backUp()
	h.add("b", 10, daysAgo(2))
	h.exec("UPDATE counters SET lost = 5, other = 6; UPDATE uptime SET to_at = to_at + 9")
	h.load(func(l *store.Loader) {
		l.Calibration(&record.Calibration{ID: "a", Span: record.Span{From: daysAgo(3), To: daysAgo(2)}})
	})
	h.expect()
	before, _ := h.rows()

	restore()
	h.send()
	if _, central := h.rows(); !slices.Equal(before, central) {
		t.Error(cmp.Diff(before, central))
	}
	// These take the rowids, and the note's id, that b's had.
	h.add("c", 15, daysAgo(1))
	h.send()
	for table, want := range map[string]int64{"requests": 35, "notes": 3, "gpu_samples": 3, "hosts": 1} {
		if got := h.number("SELECT count(*) FROM tacho." + table); got != want {
			t.Errorf("%d %s, want %d", got, table, want)
		}
	}
}

func TestARestoredStoreGetsAllAgain(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 10, daysAgo(3))
	h.expect()
	admin := strings.Replace(h.database.AdminURL, h.database.Name, "postgres", 1)
	name := h.database.Name
	disconnect := fmt.Sprintf("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '%s'", name)
	succeed(t, postgrestest.Exec(admin, disconnect, fmt.Sprintf("CREATE DATABASE %s_backup TEMPLATE %[1]s", name)))
	sendAnyway := func() { h.await("it is sent", func() bool { return h.sender.Send(t.Context()) == nil }) }
	h.add("b", 10, daysAgo(2))
	sendAnyway()

	succeed(t, postgrestest.Exec(admin, "DROP DATABASE "+name+" (FORCE)",
		fmt.Sprintf("CREATE DATABASE %s TEMPLATE %[1]s_backup OWNER %[1]s", name)))
	sendAnyway()
	h.expect()

	succeed(t, postgrestest.Exec(h.database.URL, "DROP SCHEMA tacho CASCADE"))
	h.add("c", 1, daysAgo(1))
	sendAnyway()
	h.expect()
}

func TestCopiesOfOneFileDoNotSetEachOtherBack(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 10, daysAgo(9))
	h.send()
	h.backUp()
	clone := *h
	clone.options.Path += ".backup"
	clone.start()
	for day := range 2 {
		for i, each := range []*sendingHost{h, &clone} {
			each.add(fmt.Sprint(day, "-", i, "-"), 10, daysAgo(day))
			each.send()
		}
	}
	stored, delivered := h.number("SELECT count(*) FROM tacho.requests"), h.central.requests+clone.central.requests
	if stored != 50 || delivered != 50 {
		t.Errorf("%d requests are stored and %d were delivered, want 50", stored, delivered)
	}
}

func TestRowsThatAreNumberedAnewAreNotMissed(t *testing.T) {
	for name, statement := range map[string]string{
		"emptied":           "DELETE FROM requests",
		"the newest pruned": "DELETE FROM requests WHERE rowid > 4",
		"renumbered":        "DELETE FROM requests WHERE rowid <= 4; UPDATE requests SET rowid = rowid - 4",
		"a trigger dropped": "DROP TRIGGER outbox_gpu_samples_insert",
	} {
		t.Run(name, func(t *testing.T) {
			h := newSendingHost(t)
			h.start()
			h.add("a", 10, daysAgo(2))
			h.send()
			before, _ := h.rows()
			h.exec(statement)
			h.add("b", 12, daysAgo(1))
			// The sightings that recur have changed.
			h.expect(slices.DeleteFunc(before, func(row string) bool { return !strings.HasPrefix(row, "requests") })...)
		})
	}
}

func TestAMovedFileIsSentToItsEnd(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 10, daysAgo(2))
	succeed(t, os.Rename(h.options.Path, h.options.Path+".old"))
	h.writer.Request(&record.Request{ID: "b", StartedAt: time.Now(), LatencyMS: record.Some(1.0)})
	h.await("a new file is begun", func() bool {
		_, err := os.Stat(h.options.Path)
		return err == nil && h.writer.Health().Queued == 0
	})
	h.stop()
	h.start()
	h.send()
	got, hosts := h.number("SELECT count(*) FROM tacho.requests"), h.number("SELECT count(*) FROM tacho.hosts")
	if got != 11 || hosts != 1 {
		t.Errorf("the store has %d requests of %d hosts, want 11 of 1", got, hosts)
	}
}

func TestRetentionCountsWhatItPrunesUnsent(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("sent", 10, time.Now())
	h.send()
	h.add("unsent", 7, time.Now())
	h.stop()
	h.options.Retention = 50 * time.Millisecond
	h.start()
	h.await("all is pruned", func() bool {
		local, _ := h.rows()
		return !slices.ContainsFunc(local, func(row string) bool { return strings.Contains(row, "_samples") })
	})
	// Sending it all again must not count them twice.
	for range 2 {
		h.send()
		if lag := h.sender.Lag(); lag.PrunedRecords != 7 || lag.PrunedReadings != 2 {
			t.Errorf("the lag is %+v, want 7 records and 2 readings pruned", lag)
		}
		stored := h.number("SELECT count(*) FROM tacho.requests")
		lost := h.number("SELECT sum(lost) FROM tacho.counters")
		if stored != 10 || lost != 7 {
			t.Errorf("the store has %d requests and counts %d as lost, want 10 and 7", stored, lost)
		}
		h.exec("DELETE FROM outbox_history; DROP TABLE outbox")
	}
}

func TestRetentionWaitsForHistoryToBeSent(t *testing.T) {
	h := newSendingHost(t)
	h.add("old", 10, daysAgo(9))
	h.add("new", 10, time.Now())
	h.options.Retention = 24 * time.Hour
	h.start()
	h.send()
	if got := h.number("SELECT count(*) FROM tacho.requests"); got != 20 {
		t.Errorf("the store has %d requests, want 20", got)
	}
}

func TestAFileThatIsNotSentHasNoOutbox(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 3, daysAgo(2))
	h.send()
	h.stop()
	h.options.Sent = false
	h.start()
	// It fails if any is left.
	h.exec(`CREATE TABLE probe (n CHECK (n = 0));
		INSERT INTO probe SELECT count(*) FROM sqlite_schema WHERE name GLOB 'outbox*'`)
	// A user's own table is left alone.
	h.exec("CREATE TABLE outbox (mine)")
	h.stop()
	h.start()
	h.exec("DROP TABLE outbox")
	h.add("b", 3, daysAgo(1))
	h.stop()
	h.options.Sent = true
	h.start()
	h.expect()
}

func TestARowThatTheStoreRefusesHoldsBackNoOther(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 3, daysAgo(1))
	h.exec("UPDATE requests SET started_at = -9e18 WHERE id = 'a1'")
	h.send()
	stored := h.number("SELECT count(*) FROM tacho.requests")
	lost := h.number("SELECT sum(lost) FROM tacho.counters")
	if stored != 2 || lost != 1 {
		t.Errorf("the store has %d requests and counts %d as lost, want 2 and 1", stored, lost)
	}
}

func TestADeliveryThatWasCutOffGivesUpTheHostsLock(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	h.add("a", 3, daysAgo(2))
	h.send()
	conn, err := pgx.Connect(t.Context(), h.database.URL)
	succeed(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(),
		"BEGIN; SET LOCAL application_name = '"+senderName+"'; UPDATE tacho.hosts SET unsent = 1")
	succeed(t, err)
	h.add("b", 3, daysAgo(1))
	h.stop()
	h.start()
	h.central.abandonedAfter = 0
	h.expect()
}

type sharedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func TestANewerSchemaIsLeftAloneAndNamed(t *testing.T) {
	h := newSendingHost(t)
	var log sharedLog
	h.options.Log = slog.New(slog.NewTextHandler(&log, nil))
	h.start()
	h.send()
	succeed(t, postgrestest.Exec(h.database.URL, "INSERT INTO tacho.migrations (version) VALUES (99)"))
	h.add("a", 3, daysAgo(1))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { h.sender.Run(ctx) })
	h.await("it fails", func() bool { return h.sender.Lag().Fault != nil && h.sender.Lag().Records == 3 })
	stop()
	running.Wait()
	lag := h.sender.Lag()
	if !errors.Is(lag.Fault, store.ErrNewerFormat) || lag.State != store.Failing || lag.Behind == 0 {
		t.Errorf("the lag is %+v", lag)
	}
	text := log.text.String()
	if strings.Count(text, "upgrade tacho") != 1 || strings.Contains(text, h.database.Password) {
		t.Errorf("the log is:\n%s", text)
	}
	if got := h.number("SELECT count(*) FROM tacho.requests"); got != 0 {
		t.Errorf("%d requests were stored", got)
	}
}

func TestTheStoreTakesAFilesRollupsOnlyWhereItHasTheSameRows(t *testing.T) {
	h := newSendingHost(t)
	h.start()
	whole := daysAgo(5).Truncate(rollup.Hour).Add(time.Minute)
	pruned := daysAgo(3).Truncate(rollup.Hour).Add(time.Minute)
	h.add("a", 600, whole)
	h.add("b", 600, pruned)
	h.send()
	h.exec("DELETE FROM requests WHERE id = 'b7'")
	file, err := store.Create(t.Context(), h.options.Path)
	succeed(t, err)
	defer file.Close()
	succeed(t, file.RollUp(t.Context()))

	into := cache{&host{store: h.central.reader, key: 1}}
	has := func(at time.Time) bool {
		from := at.Truncate(rollup.Hour)
		r, err := into.Rollup(t.Context(), record.Span{From: from, To: from.Add(rollup.Hour)}, true)
		succeed(t, err)
		return r != nil
	}
	succeed(t, into.copyRollups(t.Context(), file))
	if !has(whole) || has(pruned) {
		t.Errorf("the equal hour's was copied: %t; the pruned hour's: %t", has(whole), has(pruned))
	}
	succeed(t, h.central.RollUp(t.Context(), h.options.Path, func(time.Duration) {}))
	if !has(pruned) {
		t.Error("the pruned hour's was not made from the store's rows")
	}
}
