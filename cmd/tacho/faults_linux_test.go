package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func (s *serving) health(t testing.TB) gjson.Result {
	_, reply := get(t, s.ui+"/healthz")
	return gjson.Parse(reply)
}

// limit sets one of the process's limits, and returns what lifts it again.
func (p *process) limit(t testing.TB, resource int, to uint64) (lift func()) {
	var was unix.Rlimit
	unix.Prlimit(p.Process.Pid, resource, nil, &was)
	if err := unix.Prlimit(p.Process.Pid, resource, &unix.Rlimit{Cur: to, Max: was.Max}, nil); err != nil {
		t.Fatal(err)
	}
	return func() { unix.Prlimit(p.Process.Pid, resource, &was, nil) }
}

// Each fault lasts until after all requests were answered, so none waited for it.
func TestTrafficFlowsThroughAFaultOfTheDisk(t *testing.T) {
	for name, begin := range map[string]func(*user, string) (*serving, func()){
		"locked for 15 s": func(u *user, upstream string) (*serving, func()) {
			s := u.serve(upstream)
			db := must(sql.Open("sqlite", u.path("tacho.db")+"?_txlock=immediate&_pragma=busy_timeout(9000)"))
			tx := must(db.Begin())
			over := time.After(15 * time.Second)
			return s, func() {
				<-over
				tx.Rollback()
				db.Close()
			}
		},
		"full": func(u *user, upstream string) (*serving, func()) {
			s := u.serve(upstream)
			return s, s.limit(u.t, unix.RLIMIT_FSIZE, 1)
		},
		"read-only": func(u *user, upstream string) (*serving, func()) {
			u.dir = must(os.MkdirTemp("", "tacho-test"))
			u.t.Cleanup(func() { os.RemoveAll(u.dir) })
			os.Chmod(u.dir, 0o555)
			cmd := u.serveCommand(upstream)
			if os.Geteuid() == 0 {
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
			}
			return startServing(u.t, cmd), func() { os.Chmod(u.dir, 0o777) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.env = append(u.env, "TACHO_MAX_QUEUED=150")
			_, upstream := simulate(t, proxytest.Options{})
			s, end := begin(u, upstream)
			for range 200 {
				post(t, s.base+chatPath, script("", ""))
			}
			s.awaitOutput(t, "not recording")
			eventually(t, "the losses are counted", func() bool { return s.health(t).Get("lost_records").Int() == 50 })
			_, page := get(t, s.ui+"/live")
			contains(t, page, "Not recording", "50 records were lost")
			end()
			s.awaitOutput(t, "recording again")
			s.awaitOutput(t, "lost=50")
			check(t, u.report(), `{"totals.requests":150,"totals.lost_records":50}`)
			u.fails("report --strict", 3, "50 requests could not be stored")
		})
	}
}

// The race detector would stretch the second that a record may take to reach the file.
func TestKilledUnderLoad(t *testing.T) {
	t.Parallel()
	u := newPlainUser(t)
	random := rand.New(rand.NewPCG(1, 1))
	_, upstream := simulate(t, proxytest.Options{})
	var mu sync.Mutex
	owed := map[string]bool{}
	for round := range 20 {
		s := u.serve(upstream)
		ended := map[string]time.Time{}
		var clients sync.WaitGroup
		for client := range 3 {
			clients.Go(func() {
				pace := time.NewTicker(10 * time.Millisecond)
				defer pace.Stop()
				for i := 0; ; i++ {
					name := fmt.Sprint(round, "-", client, "-", i)
					body := script("", `"stream":true`)
					_, _, err := call(http.MethodPost, s.base+chatPath, body, "X-Tacho-Client", name)
					if err != nil {
						return
					}
					mu.Lock()
					ended[name] = time.Now()
					mu.Unlock()
					<-pace.C
				}
			})
		}
		<-time.After(time.Duration(1100+random.IntN(300)) * time.Millisecond)
		killed := time.Now()
		s.signal(syscall.SIGKILL)
		clients.Wait()
		for name, at := range ended {
			if killed.Sub(at) > time.Second {
				owed[name] = true
			}
		}
	}
	db := must(sql.Open("sqlite", u.path("tacho.db")))
	defer db.Close()
	var verdict string
	db.QueryRow("PRAGMA integrity_check").Scan(&verdict)
	if verdict != "ok" || len(owed) == 0 {
		t.Errorf("integrity: %q, with %d requests", verdict, len(owed))
	}
	for _, r := range u.records() {
		delete(owed, r.Get("client").Str)
	}
	if len(owed) > 0 {
		t.Errorf("missing: %v", owed)
	}
}

func TestRunningOutOfDescriptors(t *testing.T) {
	_, upstream := simulate(t, proxytest.Options{})
	s := newUser(t).serve(upstream)
	s.limit(t, unix.RLIMIT_NOFILE, 40)
	var hogs []net.Conn
	for range 60 {
		hogs = append(hogs, must(net.Dial("tcp", strings.TrimPrefix(s.base, "http://"))))
	}
	s.awaitOutput(t, "ulimit -n")
	for _, conn := range hogs {
		conn.Close()
	}
	eventually(t, "it serves again", func() bool {
		status, _, _ := call(http.MethodPost, s.base+chatPath, script("", ""))
		return status == http.StatusOK
	})
}

func TestLargeBodiesUnderAMemoryCap(t *testing.T) {
	u := newPlainUser(t)
	u.env = append(u.env, "TACHO_MAX_BODY=110MB", "TACHO_MAX_BUFFERED=220MB")
	s := u.serve(host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":%d}}`, n)
	})))
	s.limit(t, unix.RLIMIT_DATA, 900<<20)
	images := script(strings.Repeat("A", 100e6), `"max_tokens":77`)
	post(t, s.base+chatPath, images, "X-Tacho-Client", "images")
	check(t, u.recordOf(t, "images"), `{"max_tokens":77,"prompt_tokens":%d}`, len(images))

	var clients sync.WaitGroup
	for range 12 {
		clients.Go(func() {
			// A refused upload may also break off while it is still being sent.
			status, reply, err := call(http.MethodPost, s.base+chatPath, images)
			if err == nil && status != http.StatusOK && !strings.Contains(reply, "max_buffered") {
				t.Errorf("%d %s", status, reply)
			}
		})
	}
	clients.Wait()
	post(t, s.base+chatPath, images)
}

func TestNoSecretIsKept(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "TACHO_UPSTREAM_KEY=CANARY")
	sim := proxytest.New(proxytest.Options{Runtime: record.SGLang, Key: "CANARY"})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Play") {
		case "answer":
			fmt.Fprint(w,
				`{"choices":[{"message":{"reasoning":"CANARY","content":"CANARY"},"finish_reason":"stop"}],`+
					`"error":{"message":"CANARY"}}`)
		case "garbage":
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "CANARY CANARY\r\n\r\n")
			conn.Close()
		default:
			sim.ServeHTTP(w, r)
		}
	}))
	s := u.serve(strings.Replace(upstream.URL, "//", "//me:CANARY@", 1))
	var seen bytes.Buffer
	send := func(key, play string, want int) {
		status, reply, _ := call(http.MethodPost, s.base+chatPath+"?key=CANARY",
			`{"messages":[{"role":"system","content":"CANARY"},{"role":"user","content":"CANARY think 3"}]}`,
			"Authorization", "Bearer "+key, "Play", play)
		if status != want {
			t.Errorf("%s %s: status %d", key, play, status)
		} else if status == http.StatusBadGateway {
			seen.WriteString(reply)
		}
	}
	send("CANARY", "", http.StatusOK)
	send("CANARY2", "", http.StatusUnauthorized)
	send("CANARY", "answer", http.StatusOK)
	send("CANARY", "garbage", http.StatusBadGateway)
	upstream.Close()
	send("CANARY", "", http.StatusBadGateway)
	eventually(t, "all are recorded", func() bool { return len(u.records()) == 5 })

	for _, page := range []string{"", "presets", "capacity", "requests", "export", "healthz", "metrics", "api/report",
		"request?id=" + u.records()[2].Get("id").Str} {
		_, reply := get(t, s.ui+"/"+page)
		seen.WriteString(reply)
	}
	for _, format := range reportFormats() {
		seen.WriteString(u.run("report", "--format", format))
	}
	u.run("backup", "copy.db")
	for _, file := range []string{"tacho.db", "tacho.db-wal", "tacho.db-shm", "copy.db"} {
		seen.Write(must(os.ReadFile(u.path(file))))
		if must(os.Stat(u.path(file))).Mode().Perm() != 0o600 {
			t.Errorf("%s is not private", file)
		}
	}
	s.stop()
	if before, _, found := strings.Cut(seen.String()+s.output(), "CANARY"); found {
		t.Errorf("kept after %q", before[max(len(before)-100, 0):])
	}
}
