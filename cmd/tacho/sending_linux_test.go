package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/postgres/postgrestest"
)

const sendersKey = "3f9a1c07be52d8464e0b7a91c5d3f268"

// A fleetHost is a `serve` that is killed and started again.
type fleetHost struct {
	*lineage
	user           *user
	name, upstream string
	address        atomic.Pointer[string]
}

func (h *fleetHost) start() {
	h.lineage = h.user.startLineage(h.user.serveCommand(h.upstream, "--db", h.name+".db", "--host-name", h.name))
	h.address.Store(new(h.base))
}

func (h *fleetHost) killAndRestart() {
	for _, pid := range h.running() {
		syscall.Kill(pid, syscall.SIGKILL)
	}
	h.stop()
	h.start()
}

func (h *fleetHost) awaitCaughtUp() {
	eventually(h.t, h.name+" has caught up", func() bool {
		_, reply := get(h.t, h.ui+"/healthz")
		central := gjson.Get(reply, "central")
		return central.Get("state").Str == "sending" && central.Get("lag_records").Raw == "0"
	})
}

func TestAFleetsStoreHasWhatItsHostsHave(t *testing.T) {
	server := postgrestest.New(t)
	database := server.Database(t)
	u := newUser(t)
	u.env = append(u.env, "TACHO_CENTRAL="+database.URL, "TACHO_HASH_KEY="+sendersKey)
	u.write("old.jsonl", line("imported", `"completion_tokens":5`))
	u.do("import --db a.db old.jsonl")
	_, upstream := simulate(t, proxytest.Options{})

	var hosts []*fleetHost
	var clients sync.WaitGroup
	var answered atomic.Int64
	done := make(chan struct{})
	stopClients := sync.OnceFunc(func() { close(done); clients.Wait() })
	defer stopClients()
	for _, name := range []string{"a", "b", "c"} {
		h := &fleetHost{user: u, name: name, upstream: upstream}
		h.start()
		hosts = append(hosts, h)
		clients.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-done:
					return
				case <-time.After(20 * time.Millisecond):
				}
				body := script(fmt.Sprint("say ", 1+i%30), `"max_tokens":20`)
				_, _, err := call(http.MethodPost, *h.address.Load()+chatPath, body, "Authorization", "Bearer one")
				if err == nil {
					answered.Add(1)
				}
			}
		})
	}

	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	anyHost := func() *fleetHost { return hosts[random.IntN(len(hosts))] }
	restartStore := func() {
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	faults := []func(){
		server.Kill,
		restartStore,
		func() { server.Kill(); restartStore() },
		func() { anyHost().killAndRestart() },
		func() { anyHost().killAndRestart() },
		func() { anyHost().handOver() },
		func() { u.run("note", "--db", anyHost().name+".db", "a change") },
	}
	for round, end := 0, time.Now().Add(*chaosFor); round < 2 || time.Now().Before(end); round++ {
		for _, i := range random.Perm(len(faults)) {
			until := answered.Load() + random.Int64N(80)
			eventually(t, "traffic flows", func() bool { return answered.Load() >= until })
			faults[i]()
		}
	}
	restartStore()
	stopClients()

	var files []string
	for _, h := range hosts {
		h.awaitOnlyLatest()
		h.awaitCaughtUp()
		var local, central postgrestest.Rows
		// An exit gives the store only a second for the last heartbeat, which a busy machine may miss.
		for try := range 3 {
			if try > 0 {
				h.start()
				h.awaitCaughtUp()
			}
			h.stop()
			var err error
			if local, central, err = database.SentRows(t.Context(), u.path(h.name+".db")); err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(h.log(), "the next start sends them") {
				break
			}
		}
		if !slices.Equal(local, central) || len(local) < 20 {
			t.Errorf("of %s's %d rows, the store lacks (-) or adds (+):\n%s",
				h.name, len(local), cmp.Diff(local, central))
		}
		if log := h.log(); strings.Contains(log, database.Password) || strings.Contains(log, sendersKey) {
			t.Errorf("a secret is in the log:\n%s", log)
		}
		files = append(files, "--db", h.name+".db")
	}

	now := time.Now().UTC().Format(time.RFC3339Nano)
	period := []string{"report", "--format", "json", "--from", "2026-01-01", "--to", now}
	fromFiles := u.run(slices.Concat(period, files)...)
	if diff := cmp.Diff(fromFiles, u.run(append(period, "--db", database.URL)...)); diff != "" {
		t.Errorf("the report on the files (-) and on the store (+):\n%s", diff)
	}
	hashes := map[string]bool{}
	for _, r := range u.records("--db", database.URL) {
		if r.Get("id").Str != "imported" {
			hashes[r.Get("key_hash").Str] = true
		}
	}
	if len(hashes) != 1 || hashes[""] {
		t.Errorf("one API key has the hashes %v", hashes)
	}
	t.Logf("%d requests were answered, and %d reported", answered.Load(), gjson.Get(fromFiles, "totals.requests").Int())
}

func TestAStoreThatNeverAnswersCostsTrafficNothing(t *testing.T) {
	u := newUser(t)
	u.fails("serve --upstream http://127.0.0.1:1 --central postgres://u:CANARY@127.0.0.1:port/db",
		2, "central", "malformed")

	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream, "--central", fmt.Sprintf("postgres://u:CANARY@%s/db?connect_timeout=1", silent.Addr()))
	for range 3 {
		post(t, s.base+chatPath, script("say 3", ""))
	}
	s.await(t, "the lag shows", func() bool {
		central := s.health(t).Get("central")
		return central.Get("lag_records").Int() == 3 && central.Get("state").Str == "failing"
	})
	health := s.health(t)
	check(t, health, `{"status":"ok","central.lag_seconds":[0.001,600],"central.pruned_records":0}`)
	_, metrics := get(t, s.ui+"/metrics")
	contains(t, metrics, "tacho_central_lag_records 3", "tacho_central_sending 0",
		"tacho_central_pruned_records_total 0")
	if status := s.stop(); status != 0 || len(u.records()) != 3 {
		t.Errorf("it ended with status %d and %d records", status, len(u.records()))
	}
	contains(t, s.output(), "Central store: postgres://u@", "check that PostgreSQL is running")
	if said := s.output() + health.Raw + metrics; strings.Contains(said, "CANARY") {
		t.Errorf("the password is in:\n%s", said)
	}
}
