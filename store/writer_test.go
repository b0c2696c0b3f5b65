package store

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tacho/store/record"
)

// A loggedWriter is a Writer whose log can be read.
type loggedWriter struct {
	*Writer
	logMu sync.Mutex
	log   bytes.Buffer
}

func startWriter(t *testing.T, opts WriterOptions) *loggedWriter {
	w := &loggedWriter{}
	opts.Upstreams = []string{"default"}
	opts.Log = slog.New(slog.NewTextHandler(w, nil))
	w.Writer = NewWriter(opts)
	t.Cleanup(func() {
		w.Close()
		if t.Failed() {
			t.Log(w.log.String())
		}
	})
	return w
}

// healthyWriter returns once the database is open.
func healthyWriter(t *testing.T, path string) *loggedWriter {
	w := startWriter(t, WriterOptions{Path: path})
	w.drain(t)
	return w
}

func (w *loggedWriter) Write(b []byte) (int, error) {
	w.logMu.Lock()
	defer w.logMu.Unlock()
	return w.log.Write(b)
}

func (w *loggedWriter) awaitLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log says "+text, func() bool {
		w.logMu.Lock()
		defer w.logMu.Unlock()
		return strings.Contains(w.log.String(), text)
	})
}

// send queues requests with the ids from..to-1.
func (w *loggedWriter) send(from, to int) {
	for i := from; i < to; i++ {
		w.Request(request(i))
	}
}

func (w *loggedWriter) drain(t *testing.T) {
	t.Helper()
	eventually(t, "all is written", func() bool {
		health := w.Health()
		return health.Fault == nil && health.Queued == 0
	})
}

func (w *loggedWriter) mustClose(t *testing.T) {
	t.Helper()
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// queryOne reads one value through a connection of its own.
func queryOne[T any](t *testing.T, path, query string) (value T) {
	t.Helper()
	db := connect(path, map[string][]string{"mode": {"ro"}, "_pragma": {"busy_timeout(9000)"}})
	defer db.Close()
	succeed(t, db.sql.QueryRow(query).Scan(&value))
	return value
}

func expectQuery[T comparable](t *testing.T, path, query string, want T) {
	t.Helper()
	if got := queryOne[T](t, path, query); got != want {
		t.Errorf("%s gives %v, want %v", query, got, want)
	}
}

const (
	countRequests = "SELECT count(*) FROM requests"
	countLost     = "SELECT coalesce(sum(lost), 0) FROM counters"
)

func changeDatabase(t *testing.T, path, statement string) {
	db := must(Create(t.Context(), path))
	defer db.Close()
	must(db.sql.Exec(statement))
}

func holdWriteLock(t *testing.T, path string) (release func()) {
	db := must(Create(t.Context(), path))
	tx := must(db.sql.Begin())
	release = func() {
		tx.Rollback()
		db.Close()
	}
	t.Cleanup(release)
	return release
}

// absentFolder returns a database's path in a folder that is yet to be made, and where
// files are kept meanwhile.
func absentFolder(t *testing.T) (path, spare string) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	path = filepath.Join(t.TempDir(), "later", "tacho.db")
	return path, newShelf(path).places[1].folder
}

func keptFiles(path string) []string {
	shelf := newShelf(path)
	return shelf.list()
}

func TestZeroOptionsWork(t *testing.T) {
	path := tempPath(t)
	w := NewWriter(WriterOptions{Path: path})
	w.Request(request(1))
	succeed(t, w.Close())
	expectQuery(t, path, countRequests, 1)

	path, _ = absentFolder(t)
	succeed(t, NewWriter(WriterOptions{Path: path}).Close()) // which logs
}

func TestARetiredWriterOnlyStoresRecords(t *testing.T) {
	path := tempPath(t)
	w := startWriter(t, WriterOptions{Path: path, Retention: time.Millisecond})
	before := time.Now().UnixMicro()
	w.Retire()
	after := time.Now().UnixMicro()
	for i := range 3 {
		w.send(i, i+1)
		w.drain(t)
	}
	w.mustClose(t)
	// The first may have met a flush that was under way.
	expectQuery(t, path, "SELECT count(*) FROM requests WHERE id > '0'", 2)
	if last := queryOne[int64](t, path, "SELECT max(to_at) FROM uptime"); last < before || last > after {
		t.Errorf("uptime ends at %d, want %d to %d", last, before, after)
	}
}

func TestARefusedRowHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	w := healthyWriter(t, path)
	w.send(0, 5)
	w.Request(&record.Request{ID: "no latency", StartedAt: time.Now()})
	w.Request(&record.Request{ID: "NaN", StartedAt: time.Now(), LatencyMS: record.Some(math.NaN())})
	w.GPUSample(record.GPUSample{Upstream: "default"})
	w.GPUSample(record.GPUSample{Upstream: "default", GPU: "a"})
	w.send(5, 10)
	w.mustClose(t)
	if health := w.Health(); health != (Health{Lost: 2, LostReadings: 1}) {
		t.Errorf("%+v", health)
	}
	w.awaitLog(t, "NOT NULL")
	expectQuery(t, path, countRequests, 10)
	expectQuery(t, path, countLost, 2)
	expectQuery(t, path, "SELECT count(*) FROM gpu_samples", 1)
}

func TestALockedStartIsReportedAndLostReadingsAreCounted(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	release := holdWriteLock(t, path)
	w := startWriter(t, WriterOptions{Path: path})
	if w.Health().Fault == nil {
		t.Error("it claims to be recording")
	}
	for range maxReadings + 7 {
		w.Traits(nil)
	}
	w.awaitLog(t, "lost_readings=7")
	if health := w.Health(); health.LostReadings != 7 || !errors.Is(health.Fault, ErrLocked) {
		t.Errorf("%+v", health)
	}
	release()
	w.drain(t)
	w.Traits(record.Traits{record.TraitVersion: "1"}.List(time.Now(), "default", "", record.Probed))
	w.mustClose(t)
	expectQuery(t, path, "SELECT count(*) FROM traits", 1)
}

func TestAMigrationThatMustWaitDelaysNothing(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	old := connect(path, map[string][]string{"_txlock": {"immediate"}, "_pragma": {"journal_mode(WAL)"}})
	defer old.Close()
	succeed(t, old.migrate(t.Context(), migrations()[:1], newKey()))
	lock := must(old.sql.Begin())
	w := startWriter(t, WriterOptions{Path: path})
	w.Request(withSecrets(w, 0, "key"))
	if health := w.Health(); health.Fault == nil || health.Queued != 1 {
		t.Errorf("%+v", health)
	}
	lock.Rollback()
	w.drain(t)
	expectQuery(t, path, "SELECT key_hash FROM requests", releasedHash(t, path, "key"))
}

func TestWhatCannotBeWrittenIsKeptAndStoredOnce(t *testing.T) {
	path, spare := absentFolder(t)
	const queue = maxBatch + 10
	w := startWriter(t, WriterOptions{Path: path, Queue: queue})
	full := request(-1)
	full.StartedAt = time.UnixMicro(1e15 + 1)
	full.Model = "é\n\""
	full.Stream = record.Some(false)
	full.PromptTokens = record.Some[int64](1<<62 + 1)
	full.TTFTMS = record.Some(0.1)
	w.Request(full)
	w.send(1, queue+3)
	w.Other("default")
	w.GPUSample(record.GPUSample{Upstream: "default", GPU: "a", PowerW: record.Some(math.Inf(1))})
	w.ServerSample(record.ServerSample{Upstream: "default", Running: record.Some[int64](3)})
	w.Traits(record.Traits{record.TraitVersion: "1"}.List(time.Now(), "default", "", record.Probed))
	w.mustClose(t)
	w.awaitLog(t, spare)
	if fault := w.Health().Fault; !errors.Is(fault, ErrUnwritable) {
		t.Errorf("the fault is %v", fault)
	}
	kept := map[string][]byte{}
	for _, file := range keptFiles(path) {
		kept[file] = must(os.ReadFile(file))
		if mode := must(os.Stat(file)).Mode().Perm(); mode != 0o600 {
			t.Errorf("%s has mode %v", file, mode)
		}
	}

	succeed(t, os.Mkdir(filepath.Dir(path), 0o700))
	for range 2 {
		// Two start at once.
		first := startWriter(t, WriterOptions{Path: path})
		healthyWriter(t, path).mustClose(t)
		first.mustClose(t)
		if left := must(os.ReadDir(spare)); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
		// As if they had been killed between the commit and the removal.
		for file, content := range kept {
			succeed(t, os.WriteFile(file, content, 0o600))
		}
	}
	expectQuery(t, path, countRequests, queue)
	expectQuery(t, path, "SELECT sum(lost) || ' ' || sum(other) FROM counters", "3 1")
	expectQuery(t, path, "SELECT count(*) FROM gpu_samples WHERE power_w IS NULL", 1)
	expectQuery(t, path, "SELECT sum(running) FROM server_samples", 3)
	expectQuery(t, path, "SELECT group_concat(value) FROM traits", "1")
	expectQuery(t, path, "SELECT count(*) FROM uptime", 5)
	if diff := cmp.Diff(*full, requests(t, open(t, path))[0]); diff != "" {
		t.Error(diff)
	}
}

func TestALossAtExitIsCounted(t *testing.T) {
	path, _ := absentFolder(t)
	w := startWriter(t, WriterOptions{Path: path, Queue: 3})
	w.send(0, 5)
	w.shelf.places = w.shelf.places[:1] // unused until Close, as no database opens
	if err := w.Close(); !errors.Is(err, ErrUnwritable) || !strings.HasPrefix(err.Error(), "5 records were lost") {
		t.Errorf("got %v", err)
	}
}

func TestARetiredWriterWaitsRatherThanLoseRecords(t *testing.T) {
	path, _ := absentFolder(t)
	w := startWriter(t, WriterOptions{Path: path})
	w.send(0, 5)
	w.shelf.places = w.shelf.places[:1]
	w.Retire()
	time.AfterFunc(retryEvery/2, func() { os.Mkdir(filepath.Dir(path), 0o700) })
	w.mustClose(t)
	healthyWriter(t, path).mustClose(t)
	expectQuery(t, path, countRequests, 5)
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	io.WriteString(packer, text)
	packer.Close()
	return packed.Bytes()
}

// Every later tacho must read this.
const keptFormat1 = `{"tacho_kept":1,"key_id":"another"}
{"table":"requests","columns":{"id":"a","started_at":5,"latency_ms":1.5,"stream":true,"key_hash":"ab","added_later":1}}
{"table":"traits","columns":{"at":5,"upstream":"default","key":"version","value":"old","origin":"probed"}}
{"table":"counters","columns":{"at":0,"upstream":"default","lost":100,"other":0}}
{"table":"uptime","columns":{"upstream":"default","run":"r","from_at":1,"to_at":9}}
`

func TestARunningWriterPicksUpKeptFilesAndNamesBadOnes(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	w := healthyWriter(t, path)
	w.Traits(record.Traits{record.TraitVersion: "new"}.List(time.Now(), "default", "", record.Probed))
	w.send(0, 1)
	w.drain(t)
	good := gzipped(keptFormat1)
	for name, content := range map[string][]byte{
		"1-good-1":  good,
		"2-cut-7":   good[:len(good)-3],
		"3-newer-1": gzipped(`{"tacho_kept":2}`),
	} {
		succeed(t, os.WriteFile(path+".new", content, 0o600))
		succeed(t, os.Rename(path+".new", path+".kept-"+name+".jsonl.gz"))
	}
	w.awaitLog(t, "1-good-1")
	w.awaitLog(t, "2-cut-7.jsonl.gz.damaged")
	w.awaitLog(t, "newer tacho")
	w.mustClose(t)
	expectQuery(t, path, "SELECT count(*) FROM requests WHERE latency_ms = 1.5 AND stream AND key_hash IS NULL", 1)
	expectQuery(t, path, countLost, 107)
	expectQuery(t, path, "SELECT to_at FROM uptime WHERE run = 'r'", 9)
	expectQuery(t, path, "SELECT value FROM traits ORDER BY rowid DESC", "new")
	if left := keptFiles(path); len(left) != 1 || w.Health().Lost != 7 {
		t.Errorf("%v are left; %+v", left, w.Health())
	}
}

func migrateFurther(t *testing.T, path, step string) {
	db := must(Create(t.Context(), path))
	defer db.Close()
	succeed(t, db.migrate(t.Context(), append(migrations(), step), newKey()))
}

func TestAWriterGoesOnAfterAMigrationThatAddsColumns(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	w := healthyWriter(t, path)
	tables := strings.Fields("requests uptime counters traits server_samples gpu_samples sightings meta")
	var step string
	for _, table := range tables {
		step += "ALTER TABLE " + table + " ADD COLUMN later TEXT;"
	}
	migrateFurther(t, path, step)
	w.Retire()
	w.send(0, 3)
	w.Other("default")
	w.GPUSample(record.GPUSample{Upstream: "default", GPU: "a"})
	w.ServerSample(record.ServerSample{Upstream: "default"})
	w.Traits(record.Traits{record.TraitVersion: "1"}.List(time.Now(), "default", "", record.Probed))
	w.mustClose(t)
	for _, table := range tables {
		expectQuery(t, path, "SELECT count(*) > 0 FROM "+table, true)
	}
	if kept := keptFiles(path); len(kept) > 0 || w.Health() != (Health{}) {
		t.Errorf("it kept %v; %+v", kept, w.Health())
	}
}

func TestRecordsReachASuccessorWhoseFormatDiffers(t *testing.T) {
	for name, c := range map[string]struct{ step, undo string }{
		"a renamed column": {
			step: "ALTER TABLE requests RENAME model TO asked",
			undo: "ALTER TABLE requests RENAME asked TO model",
		},
		"a renamed table of samples": {
			step: "ALTER TABLE gpu_samples RENAME TO gpus",
			undo: "ALTER TABLE gpus RENAME TO gpu_samples",
		},
		"a new constraint": {
			step: "ALTER TABLE requests ADD COLUMN host TEXT CHECK (host IS NOT NULL)",
			undo: "ALTER TABLE requests DROP COLUMN host",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := tempPath(t)
			w := healthyWriter(t, path)
			migrateFurther(t, path, c.step)
			w.Retire()
			w.GPUSample(record.GPUSample{Upstream: "default", GPU: "a"})
			w.Request(withSecrets(w, 0, "key"))
			eventually(t, "it is handed over before the exit", func() bool {
				health := w.Health()
				return health.Queued == 0 && errors.Is(health.Fault, ErrNewerFormat)
			})
			w.send(1, 3)
			w.mustClose(t)

			// This tacho stands in for the successor, so the file must suit it again.
			successor := raw(t, path)
			must(successor.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", c.undo, len(migrations()))))
			healthyWriter(t, path).mustClose(t)
			expectQuery(t, path, countRequests, 3)
			expectQuery(t, path, countLost, 0)
			expectQuery(t, path, "SELECT count(*) FROM gpu_samples", 1)
			expectQuery(t, path, "SELECT key_hash FROM requests WHERE id = '0'", releasedHash(t, path, "key"))
		})
	}
}

func withSecrets(w *loggedWriter, i int, secret string) *record.Request {
	r := request(i)
	r.KeyHash = w.Hash(secret)
	r.SystemPrompt = w.Hash("prompt " + secret)
	r.User = record.HashUser(secret, w.Hash)
	return r
}

// releasedHash is the hash that every release stores.
func releasedHash(t *testing.T, path, secret string) string {
	mac := hmac.New(sha256.New, queryOne[[]byte](t, path, "SELECT value FROM meta WHERE key = 'hash_key'"))
	io.WriteString(mac, secret)
	return fmt.Sprintf("%x", mac.Sum(nil)[:8])
}

func TestOneKeyHasOneHashWhenTheDatabaseComesLate(t *testing.T) {
	path, _ := absentFolder(t)
	elsewhere := filepath.Join(t.TempDir(), "tacho.db")
	healthyWriter(t, elsewhere).mustClose(t)
	w := startWriter(t, WriterOptions{Path: path})
	w.Request(withSecrets(w, 0, "forgotten"))
	long := strings.Repeat("x", maxSecret/2)
	for i := range 2 * secretBudget / len(long) {
		w.Hash(fmt.Sprint(i, long))
	}
	if w.keys.size > secretBudget || len(w.keys.sums) > w.keys.origins.Len() {
		t.Errorf("it remembers %d bytes", w.keys.size)
	}
	w.Request(withSecrets(w, 1, strings.Repeat("x", maxSecret+1)))
	w.Request(withSecrets(w, 2, "key"))
	inFlight := withSecrets(w, 3, "key")
	succeed(t, os.Rename(filepath.Dir(elsewhere), filepath.Dir(path)))
	w.drain(t)
	w.Request(inFlight)
	w.Request(withSecrets(w, 4, "key"))
	w.mustClose(t)

	both := releasedHash(t, path, "key") + releasedHash(t, path, "prompt key")
	const hashes = "SELECT group_concat(concat(key_hash, system_prompt), ',' ORDER BY id) FROM requests"
	expectQuery(t, path, hashes, strings.Join([]string{"", "", both, both, both}, ","))
}

func TestRecordsKeptOverALockHaveTrueHashesAndNoSecret(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	release := holdWriteLock(t, path)
	w := startWriter(t, WriterOptions{Path: path})
	w.Request(withSecrets(w, 0, "CANARY"))
	w.mustClose(t)
	kept := keptFiles(path)
	if len(kept) != 1 || filepath.Dir(kept[0]) != filepath.Dir(path) {
		t.Fatalf("it kept %v", kept)
	}
	text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(kept[0])))))))
	key := queryOne[[]byte](t, path, "SELECT value FROM meta WHERE key = 'hash_key'")
	if bytes.Contains(text, []byte("CANARY")) || bytes.Contains(text, key) {
		t.Errorf("a secret is in %s", text)
	}
	release()
	healthyWriter(t, path).mustClose(t)
	expectQuery(t, path, "SELECT key_hash FROM requests", releasedHash(t, path, "CANARY"))
}
