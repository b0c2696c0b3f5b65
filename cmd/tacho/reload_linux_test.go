package main

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// A lineage is a `tacho serve` and its successors. They share a log file, since a
// pipe of the test's would be closed when the first one leaves.
type lineage struct {
	t        testing.TB
	first    *exec.Cmd
	exited   chan struct{} // closed when first has
	logPath  string
	base, ui string
}

func (u *user) startLineage(cmd *exec.Cmd) *lineage {
	u.t.Helper()
	log := must(os.CreateTemp(u.t.TempDir(), "log"))
	defer log.Close()
	l := &lineage{t: u.t, first: cmd, exited: make(chan struct{}), logPath: log.Name()}
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		cmd.Wait()
		close(l.exited)
	}()
	u.t.Cleanup(func() {
		l.stop()
		if log := l.log(); u.t.Failed() {
			u.t.Logf("tacho said:\n%s", log[max(0, len(log)-6000):])
		}
	})
	l.awaitLog("Database: ", 1)
	l.base = l.find(`Base URL for clients: (\S+)/v1`)[0]
	l.ui = l.find(`Web UI: (\S+)`)[0]
	return l
}

func (l *lineage) log() string { return string(must(os.ReadFile(l.logPath))) }

func (l *lineage) find(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(l.log(), -1) {
		found = append(found, match[1])
	}
	return found
}

func (l *lineage) awaitLog(text string, times int) {
	l.t.Helper()
	eventually(l.t, "it says "+text, func() bool { return strings.Count(l.log(), text) >= times })
}

// pids lists every process that has served, the latest last. Those in a namespace
// of their own have other numbers out here, and end with the first.
func (l *lineage) pids() []int {
	pids := []int{l.first.Process.Pid}
	if l.first.SysProcAttr != nil && l.first.SysProcAttr.Cloneflags&unix.CLONE_NEWPID != 0 {
		return pids
	}
	for _, pid := range l.find(`new_pid=(\d+)`) {
		pids = append(pids, must(strconv.Atoi(pid)))
	}
	return pids
}

func (l *lineage) latest() int {
	pids := l.pids()
	return pids[len(pids)-1]
}

// running lists those that have not left. A number may since have gone to another
// process, which would not have this log.
func (l *lineage) running() []int {
	return slices.DeleteFunc(l.pids(), func(pid int) bool {
		stderr, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", pid))
		return stderr != l.logPath
	})
}

// hangUp sends SIGHUP, and waits until the log has one more of outcome.
func (l *lineage) hangUp(pid int, outcome string) {
	l.t.Helper()
	before := strings.Count(l.log(), outcome)
	syscall.Kill(pid, syscall.SIGHUP)
	l.awaitLog(outcome, before+1)
}

func (l *lineage) handOver() {
	l.t.Helper()
	l.hangUp(l.latest(), "handed over")
}

func (l *lineage) awaitOnlyLatest() {
	l.t.Helper()
	eventually(l.t, "the old processes leave", func() bool { return slices.Equal(l.running(), []int{l.latest()}) })
}

func (l *lineage) stop() {
	l.t.Helper()
	for _, pid := range l.running() {
		syscall.Kill(pid, syscall.SIGTERM)
	}
	eventually(l.t, "all have stopped", func() bool { return len(l.running()) == 0 })
}

// heldPath is where holdingUpstream's streams stop halfway.
const heldPath = "/held" + chatPath

// holdingUpstream is a simulated vLLM whose streams at heldPath wait for release.
func holdingUpstream(t testing.TB) (url string, release func()) {
	released := make(chan struct{})
	mux := http.NewServeMux()
	mux.Handle("/", proxytest.New(proxytest.Options{Runtime: record.VLLM}))
	mux.HandleFunc(heldPath, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"one"}}]}`+"\n\n")
		http.NewResponseController(w).Flush()
		select {
		case <-released:
			fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		case <-r.Context().Done():
		}
	})
	return host(t, mux), sync.OnceFunc(func() { close(released) })
}

// openHeldStream returns once the reply has begun. finish checks that it ends whole.
func openHeldStream(t testing.TB, base, client string) (finish func()) {
	t.Helper()
	req := must(http.NewRequest(http.MethodPost, base+heldPath, strings.NewReader(script("", `"stream":true`))))
	req.Header.Set("X-Tacho-Client", client)
	req.Close = true
	resp := must(http.DefaultClient.Do(req))
	return func() {
		t.Helper()
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		if err != nil || !strings.HasSuffix(string(reply), "[DONE]\n\n") {
			t.Errorf("the stream was cut: %v %q", err, reply)
		}
	}
}

func TestFiftyHandoversCutNothing(t *testing.T) {
	u := newUser(t)
	upstream, release := holdingUpstream(t)
	began := time.Now()
	l := u.startLineage(u.serveCommand(upstream, "--shutdown-grace", "100ms"))
	finish := openHeldStream(t, l.base, "long")

	done := make(chan struct{})
	sent := make([]int, 4)
	var clients sync.WaitGroup
	for c := range sent {
		clients.Go(func() {
			pace := time.NewTicker(20 * time.Millisecond)
			defer pace.Stop()
			// Half of them stream, and half keep their connection.
			body := script("say 3", fmt.Sprintf(`"stream":%t`, c%2 == 0))
			connection := []string{"keep-alive", "close"}[c/2]
			for {
				select {
				case <-done:
					return
				case <-pace.C:
				}
				post(t, l.base+chatPath, body, "X-Tacho-Client", fmt.Sprint(c, "-", sent[c]), "Connection", connection)
				sent[c]++
			}
		})
	}
	for range 50 {
		l.handOver()
		if status, reply := get(t, l.ui+"/healthz"); status != http.StatusOK {
			t.Errorf("the UI answered %d %s", status, reply)
		}
	}
	close(done)
	clients.Wait()
	release()
	finish()
	l.awaitOnlyLatest()
	l.stop()
	elapsed := time.Since(began).Seconds()

	stored := map[string]int{}
	for _, r := range u.records() {
		check(t, r, `{"outcome":"ok"}`)
		stored[r.Get("client").Str]++
	}
	total := 0
	for c, n := range sent {
		total += n
		for i := range n {
			if times := stored[fmt.Sprint(c, "-", i)]; times != 1 {
				t.Errorf("request %d of client %d is stored %d times", i, c, times)
			}
		}
	}
	// Neither time nor the server's tokens count twice where two processes ran.
	check(t, u.report(), `{"totals.requests":%d,"totals.lost_records":0,"period.observed_s":[%g,%g],
		"utilization.0.server_tokens":[1,%d]}`, total+1, elapsed*0.8, elapsed+0.5, 3*total)
}

// A client that knows nothing of pools writes into its connection without looking.
func TestAKeptConnectionOutlivesAHandover(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	upstream, _ := holdingUpstream(t)
	l := u.startLineage(u.serveCommand(upstream))
	conn := must(net.Dial("tcp", strings.TrimPrefix(l.base, "http://")))
	defer conn.Close()
	replies := bufio.NewReader(conn)
	ask := func() *http.Response {
		must(http.NewRequest(http.MethodPost, l.base+chatPath, strings.NewReader(script("", "")))).Write(conn)
		resp := must(http.ReadResponse(replies, nil))
		io.Copy(io.Discard, resp.Body)
		return resp
	}
	ask()
	l.handOver()
	eventually(t, "it is told to connect anew", func() bool { return ask().Close })
	l.awaitOnlyLatest()
}

func TestAReloadTakesTheBinaryAndTheSettingsOnDisk(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	upstream, _ := holdingUpstream(t)
	address := freeAddress()
	settings := func(name, listen string) string {
		return fmt.Sprintf("[[upstream]]\nname=%q\nurl=%q\nlisten=%q\n", name, upstream, listen)
	}
	install := func(target string) {
		os.Symlink(target, u.path("next"))
		os.Rename(u.path("next"), u.path("current"))
	}
	install(u.binary)
	u.write("t.toml", settings("before", address))
	cmd := u.serveCommand("", "--config", "t.toml")
	cmd.Path = u.path("current")
	cmd.Args[0] = "./current"
	l := u.startLineage(cmd)

	refused := func(cause string) {
		t.Helper()
		l.hangUp(l.latest(), "goes on as before")
		causes := l.find(`goes on as before" cause=(.*)`)
		contains(t, causes[len(causes)-1], cause)
		post(t, l.base+chatPath, script("", ""))
	}
	u.write("t.toml", "retension = '1d'\n")
	refused("retension")
	u.write("t.toml", settings("taken", strings.TrimPrefix(upstream, "http://")))
	refused("address already in use")
	install(u.path("absent"))
	refused("no such file")
	install(program(t, "false"))
	refused("exit status 1")

	// The port keeps its number under another spelling, and a second one opens.
	install(u.binary)
	second := freeAddress()
	byName := strings.Replace(address, "127.0.0.1", "localhost", 1)
	u.write("t.toml", settings("after", byName)+settings("added", second))
	l.handOver()
	l.awaitOnlyLatest()
	post(t, l.base+chatPath, script("", ""), "X-Tacho-Client", "one")
	post(t, "http://"+second+chatPath, script("", ""), "X-Tacho-Client", "two")
	check(t, u.recordOf(t, "one"), `{"upstream":"after"}`)
	check(t, u.recordOf(t, "two"), `{"upstream":"added"}`)
	u.fails("serve --upstream "+upstream+" --listen "+address, exitFailed, "in use")

	u.write("t.toml", settings("added", second))
	l.handOver()
	l.awaitOnlyLatest()
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		t.Error("a port that was removed from the settings is still open")
	}
}

func TestTheOldProcessStoresItsRecordsInAMigratedFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	upstream, release := holdingUpstream(t)
	l := u.startLineage(u.serveCommand(upstream))
	post(t, l.base+chatPath, script("", ""), "X-Tacho-Client", "early")
	u.recordOf(t, "early")
	finish := openHeldStream(t, l.base, "late")
	l.handOver()
	db := must(sql.Open("sqlite", u.path("tacho.db")+"?_pragma=busy_timeout(60000)"))
	defer db.Close()
	must(db.Exec(`ALTER TABLE requests ADD COLUMN later; ALTER TABLE uptime ADD COLUMN later;
		ALTER TABLE counters ADD COLUMN later; PRAGMA user_version = 1000`))
	release()
	finish()
	l.awaitOnlyLatest()
	var outcome string
	if err := db.QueryRow("SELECT outcome FROM requests WHERE client = 'late'").Scan(&outcome); outcome != "ok" {
		t.Errorf("outcome %q: %v", outcome, err)
	}
}

func TestSIGTERMEndsAProcessThatHasHandedOver(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	upstream, _ := holdingUpstream(t)
	l := u.startLineage(u.serveCommand(upstream, "--shutdown-grace", "100ms"))
	openHeldStream(t, l.base, "held")
	l.handOver()
	l.first.Process.Signal(syscall.SIGHUP)
	l.first.Process.Signal(syscall.SIGTERM)
	l.awaitOnlyLatest()
	check(t, u.recordOf(t, "held"), `{"outcome":"shutdown"}`)
	if reloads := strings.Count(l.log(), "reloading"); reloads != 1 {
		t.Errorf("%d reloads", reloads)
	}
}

func TestAServiceManagerFollowsTheHandover(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	name := fmt.Sprint("@tacho-test-", os.Getpid())
	socket := must(net.ListenPacket("unixgram", name))
	defer socket.Close()
	expect := func(words ...string) {
		t.Helper()
		notice := make([]byte, 1024)
		socket.SetReadDeadline(time.Now().Add(time.Minute))
		n, _, _ := socket.ReadFrom(notice)
		contains(t, string(notice[:n]), words...)
	}
	u.env = append(u.env, "NOTIFY_SOCKET="+name)
	u.write("t.toml", "")
	upstream, _ := holdingUpstream(t)
	l := u.startLineage(u.serveCommand(upstream, "--config", "t.toml"))
	expect("READY=1")
	l.handOver()
	expect("RELOADING=1")
	expect("READY=1", fmt.Sprint("MAINPID=", l.latest()))
	// Only of its own children does a manager hear that they crashed.
	contains(t, string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", l.latest())))),
		fmt.Sprint("PPid: ", os.Getpid()))

	u.write("t.toml", "nonsense")
	l.hangUp(l.latest(), "goes on as before")
	expect("RELOADING=1")
	expect("READY=1", "the last reload failed")
}

func TestAContainersFirstProcessStays(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	upstream, release := holdingUpstream(t)
	cmd := u.serveCommand(upstream)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	probe := u.command("version")
	probe.SysProcAttr = cmd.SysProcAttr
	if probe.Run() != nil {
		missing(t, "the right to make a PID namespace")
	}
	l := u.startLineage(cmd)
	finish := openHeldStream(t, l.base, "long")
	for range 3 {
		l.handOver()
		post(t, l.base+chatPath, script("", ""), "Connection", "close")
	}
	release()
	finish()
	u.recordOf(t, "long")
	l.handOver()
	post(t, l.base+chatPath, script("", ""), "Connection", "close")
	l.stop()
	<-l.exited
	if status, stored := cmd.ProcessState.ExitCode(), len(u.records()); status != 0 || stored != 5 {
		t.Errorf("status %d, with %d records", status, stored)
	}
}

func TestAKeptPIDEndsWithTheProcessThatServes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "TACHO_KEEP_PID=true")
	upstream, _ := holdingUpstream(t)
	l := u.startLineage(u.serveCommand(upstream, "--shutdown-grace", "100ms"))
	openHeldStream(t, l.base, "held")
	l.hangUp(l.first.Process.Pid, "handed over")
	syscall.Kill(l.latest(), syscall.SIGKILL)
	eventually(t, "all have ended", func() bool { return len(l.running()) == 0 })
	<-l.exited
	if status := l.first.ProcessState.ExitCode(); status != 128+int(syscall.SIGKILL) {
		t.Errorf("status %d", status)
	}
	check(t, u.recordOf(t, "held"), `{"outcome":"shutdown"}`)
}

func TestACrashIsNotTakenForAWrongSetting(t *testing.T) {
	t.Parallel()
	_, upstream := simulate(t, proxytest.Options{})
	s := newUser(t).serve(upstream)
	limits := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/limits", s.Process.Pid))))
	contains(t, limits, "Max core file size 0 0")
	s.signal(syscall.SIGSEGV)
	if status := s.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT {
		t.Errorf("it ended with %v", s.ProcessState)
	}
}

func TestATakenUIPortIsTriedAgain(t *testing.T) {
	t.Parallel()
	_, upstream := simulate(t, proxytest.Options{})
	holder := must(net.Listen("tcp", "127.0.0.1:0"))
	s := newUser(t).serve(upstream, "--ui-listen", holder.Addr().String())
	s.awaitOutput(t, "no web UI yet")
	post(t, s.base+chatPath, script("", ""))
	holder.Close()
	s.await(t, "the UI answers", func() bool { return answers("http://" + holder.Addr().String() + "/healthz") })
}
