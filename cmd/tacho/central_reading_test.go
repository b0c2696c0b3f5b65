package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"tacho/internal/simulation"
	"tacho/proxy/proxytest"
	"tacho/store"
	"tacho/store/postgres/postgrestest"
	"tacho/store/record"
)

const (
	readersPassword = "CANARY-reader"
	fleetKey        = "0123456789abcdef0123456789abcdef"
	fleetHour       = "--from 2026-03-02T00:00:00Z --to 2026-03-02T01:00:00Z"
)

// A sentFleet is hosts' files, and a store to which their own `tacho serve` has sent them.
type sentFleet struct {
	*user
	server   *postgrestest.Server
	central  *postgrestest.Database
	upstream string
	// reader is the URL of a role that may only read.
	reader string
}

// newSentFleet has two hosts that were watched for an hour, and one that was only imported to.
func newSentFleet(t *testing.T) *sentFleet {
	f := &sentFleet{user: newUser(t), server: postgrestest.New(t)}
	f.central = f.server.Database(t)
	_, f.upstream = simulate(t, proxytest.Options{})
	f.fill("b.db", 2)
	f.fill("a.db", 1)
	f.do("note --db b.db --at 2026-03-02T00:10:00Z First")
	f.do("note --db a.db --at 2026-03-02T00:30:00Z Second")
	f.write("in", line("elsewhere", `"completion_tokens":5`))
	f.do("import --db c.db in")
	f.reader = must(f.central.NewRole(readersPassword, "pg_read_all_data"))
	for _, file := range []string{"b.db", "a.db", "c.db"} {
		f.send(file, "kim")
	}
	return f
}

func (f *sentFleet) fill(file string, seed uint64) {
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	server := &simulation.Server{
		Upstream: record.DefaultUpstream, Model: "m", Runtime: record.SGLang, Window: 32768, Slots: 16,
		Step: 20 * time.Millisecond, StepPerRequest: time.Millisecond, PrefillSpeed: 5000, PrefillChunk: 8192, Noise: 0.02,
	}
	history := simulation.Record(start, server.Serve(seed, time.Hour, &simulation.Client{
		Name: "chat", Stream: true, MaxTokens: 1000,
		Schedule: simulation.Schedule{During: simulation.Stretch{To: time.Hour}, PerHour: 400},
		Prompt:   simulation.Length{Median: 900, Spread: 0.5}, Say: simulation.Length{Median: 500, Spread: 0.5},
	}))
	db := must(store.Create(f.t.Context(), f.path(file)))
	defer db.Close()
	err := db.Load(f.t.Context(), func(l *store.Loader) error {
		for _, r := range history.Records {
			r.ID += file
			l.Request(r)
		}
		for _, sample := range history.Samples {
			l.ServerSample(sample)
		}
		watched := record.Span{From: start, To: start.Add(time.Hour)}
		l.Uptime("simulated", record.Uptime{Upstream: record.DefaultUpstream, Span: watched})
		return nil
	})
	if err != nil {
		f.t.Fatal(err)
	}
}

// send serves one more request, for a person, and stops once the store has it.
func (f *sentFleet) send(file, person string) {
	serve := f.serveCommand(f.upstream, "--db", file)
	serve.Env = append(slices.Clip(serve.Env),
		"TACHO_CENTRAL="+f.central.URL, "TACHO_HASH_KEY="+fleetKey, "TACHO_USER_HEADER=X-Forwarded-User")
	s := startServing(f.t, serve)
	post(f.t, s.base+chatPath, script("", ""), "X-Tacho-Client", "live-"+file, "X-Forwarded-User", person)
	s.await(f.t, "the store has all of "+file, func() bool {
		sent, _, _ := f.try("export", "--db", f.reader, "--since", "1h")
		_, health := get(f.t, s.ui+"/healthz")
		return strings.Contains(sent, "live-"+file) && gjson.Get(health, "central.lag_records").Raw == "0"
	})
	s.stop()
}

func TestReadingACentralStore(t *testing.T) {
	f := newSentFleet(t)
	t.Run("gives what the files give", f.readsAsTheFiles)
	t.Run("finds a person by the shared key", f.findsAPerson)
	t.Run("numbers notes", f.numbersNotes)
	t.Run("in the UI", f.browses)
	t.Run("counts an imported copy once", f.countsACopyOnce)
}

func (f *sentFleet) readsAsTheFiles(t *testing.T) {
	const files = " --db c.db --db a.db --db b.db"
	for command, has := range map[string]string{
		"report --format json " + fleetHour:                   `"name": "c"`,
		"report --upstream default@b " + fleetHour:            "upstream default@b",
		"compare --note 2 --format json " + fleetHour:         `Second`,
		"forecast --scale 2 --format json " + fleetHour:       `"overloaded"`,
		"export --format csv --client chat " + fleetHour:      "default@a",
		"export --from 2026-03-02T00:00:00Z --format jsonl  ": "elsewhere",
	} {
		want := f.do(command + files)
		if !strings.Contains(want, has) {
			t.Errorf("%s lacks %s:\n%.2000s", command, has, want)
		}
		for _, central := range []string{" --db " + f.reader, " --db b.db --db " + f.reader} {
			if got := f.do(command + central); got != want {
				t.Errorf("%s%s differs from the files':\n%.2000s", command, central, cmp.Diff(want, got))
			}
		}
	}
	f.write("t.toml", fmt.Sprintf("db = %q", strings.Replace(f.reader, "postgres:", "postgresql:", 1)))
	ahead := f.do("report --config t.toml --format json --from 2026-03-03T00:00:00Z --to 2026-03-04T00:00:00Z")
	check(t, gjson.Parse(ahead), `{"hosts.#":3,"hosts.0.name":"a","hosts.0.requests":null,"hosts.0.silent":false}`)
}

func (f *sentFleet) findsAPerson(t *testing.T) {
	_, warning, _ := f.try("report", "--db", f.reader, "--user", "kim")
	contains(t, warning, "set hash_key")
	f.write("key.toml", fmt.Sprintf("hash_key = %q", fleetKey))
	for _, args := range []string{"--config key.toml --db " + f.reader, "--db a.db --db b.db --db c.db"} {
		check(t, f.report(strings.Fields("--user kim "+args)...), `{"totals.requests":3,"users.#":1}`)
	}
}

func (f *sentFleet) numbersNotes(t *testing.T) {
	note := "note --db " + f.central.URL
	contains(t, f.do(note+" --corrects 1 Third"), "Added note 3 to postgres://")
	contains(t, f.do(note+" --corrects 1 Fourth"), "Added note 4")
	f.fails(note+" --corrects 9 None", 1, "no note 9")
	f.fails("note --db "+f.reader+" Refused", 1, "to write")
	notes := f.report(strings.Fields("--db " + f.reader + " " + fleetHour)...).Get("notes")
	check(t, notes, `{"#":4,"0.text":"First","1.text":"Second","1.id":2,"2.text":"Third","2.corrects":1,"3.corrects":1}`)
}

func (f *sentFleet) browses(t *testing.T) {
	s := f.browse("--db", f.reader)
	const list = "/api/requests?since=1h"
	listed := func() int64 { _, reply := get(t, s.ui+list); return gjson.Get(reply, "requests.#").Int() }
	_, page := get(t, s.ui+"/")
	contains(t, page, "Hosts")
	f.send("d.db", "lee")
	if got := listed(); got != 4 {
		t.Errorf("with a new host it lists %d requests", got)
	}
	f.server.Kill()
	status, outage := get(t, s.ui+list)
	if status == http.StatusOK {
		t.Errorf("without the store: %s", outage)
	}
	contains(t, outage, "check that PostgreSQL is running")
	if err := f.server.Restart(); err != nil {
		t.Fatal(err)
	}
	if got := listed(); got != 4 {
		t.Errorf("after the store's restart it lists %d requests", got)
	}
	if shown := page + outage + s.output(); strings.Contains(shown, readersPassword) {
		t.Errorf("the password is shown: %s", shown)
	}
}

func (f *sentFleet) countsACopyOnce(t *testing.T) {
	central := strings.Fields("--db " + f.reader + " " + fleetHour)
	before := f.report(central...).Get("totals.requests").Int()
	f.do("export --db a.db --from 2026-03-02T00:20:00Z --to 2026-03-02T00:25:00Z --out part.jsonl")
	f.do("import --db e.db part.jsonl")
	f.send("e.db", "lee")
	check(t, f.report(central...), `{"totals.requests":%d,"hosts.#":5}`, before)
	if exported := len(f.records(central...)); int64(exported) != before {
		t.Errorf("it exports %d requests, want %d", exported, before)
	}
}

func TestAStoresURLInTheWrongPlace(t *testing.T) {
	u := newUser(t)
	url := "postgres://kim:CANARY@" + freeAddress() + "/tacho"
	const needsAFile = "works on a file"
	for args, want := range map[string]string{
		"serve --upstream http://127.0.0.1:1 --db URL":     needsAFile,
		"calibrate --upstream http://127.0.0.1:1 --db URL": needsAFile,
		"import --db URL -":       needsAFile,
		"demo --db URL":           needsAFile,
		"backup --db URL copy.db": "pg_dump",
		"backup URL":              "goes to a file",
		"export --out URL":        "--out is a URL",
		"note URL Raised":         "put --db before it",
		"report URL":              "unknown command",
		"report -db=URL":          "unknown shorthand",
		"report --config URL":     "cannot read the settings",
		"report --since URL":      "since",
		"report --db URL":         "check that PostgreSQL is running",
		"report --db xURL":        "must start with postgres://",
		"ui --db URL":             "check that PostgreSQL is running",
		"note --db URL Raised":    "check that PostgreSQL is running",
	} {
		out, errs, status := u.try(strings.Fields(strings.ReplaceAll(args, "URL", url))...)
		if status == 0 || strings.Contains(out+errs, "CANARY") || !strings.Contains(errs, want) {
			t.Errorf("tacho %s: status %d, want %q in:\n%s%s", args, status, want, out, errs)
		}
	}
	if made := must(os.ReadDir(u.dir)); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}
