//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tacho/proxy/proxytest"
)

// installStandInDriver gives the user two GPUs, which obey the file "words".
func installStandInDriver(t *testing.T, u *user) {
	t.Helper()
	cc := exec.Command(program(t, "cc"), "-shared", "-fPIC", "-o", u.path("libnvidia-ml.so.1"),
		"../../testdata/nvml/nvml.c")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	u.env = append(u.env, "LD_LIBRARY_PATH="+u.dir, "FAKE_NVML="+u.path("words"))
}

// procFile is empty once the process is gone.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(content)
}

func childPIDs(parent int) (pids []int) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*")) {
		pid := must(strconv.Atoi(filepath.Base(path)))
		if strings.Contains(procFile(pid, "status"), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func hasDriverLoaded(pid int) bool { return strings.Contains(procFile(pid, "maps"), "libnvidia-ml") }

// awaitGPUReadings waits for n more readings to begin, and returns the process
// that takes them.
func awaitGPUReadings(t *testing.T, u *user, s *serving, n int) (pid int) {
	t.Helper()
	readings := func() int {
		marks, _ := os.ReadFile(u.path("words.readings"))
		return len(marks)
	}
	want := readings() + n
	s.await(t, "the driver is read", func() bool { return readings() >= want })
	children := childPIDs(s.Process.Pid)
	if len(children) != 1 || !hasDriverLoaded(children[0]) || hasDriverLoaded(s.Process.Pid) {
		t.Fatalf("the driver is not in one child alone; the children are %v", children)
	}
	return children[0]
}

func TestAFailingDriverCostsOneGapInTheGPUSamples(t *testing.T) {
	for fault, logged := range map[string]string{"crash": "driver crashed", "hang": "driver does not answer"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			installStandInDriver(t, u)
			const head, tail = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n", "data: [DONE]\n\n"
			finish := make(chan struct{})
			s := u.serve(host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != chatPath {
					http.NotFound(w, r)
					return
				}
				io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				io.WriteString(w, head)
				w.(http.Flusher).Flush()
				select {
				case <-finish:
					io.WriteString(w, tail)
				case <-r.Context().Done():
				}
			})))
			stream := must(http.Post(s.base+chatPath, "application/json",
				strings.NewReader(script("", `"stream":true`))))
			defer stream.Body.Close()

			first := awaitGPUReadings(t, u, s, 3)
			u.write("words", fault)
			s.awaitOutput(t, logged)
			failed := time.Now()
			u.write("words", "")
			if awaitGPUReadings(t, u, s, 3) == first {
				t.Error("the child was not replaced")
			}
			close(finish)
			if got, err := io.ReadAll(stream.Body); err != nil || string(got) != head+tail {
				t.Errorf("the stream was %q: %v", got, err)
			}
			if status := s.stop(); status != 0 || len(u.records()) != 1 {
				t.Errorf("status %d, and the records %v", status, u.records())
			}

			db := must(sql.Open("sqlite", u.path("tacho.db")))
			defer db.Close()
			var gaps, wrong, resumed int64
			err := db.QueryRow(`SELECT sum(from_at > before), sum(power_w IS NULL OR abs(power_w - 100) > 0.01),
				coalesce(max(CASE WHEN from_at > before THEN from_at END), 0)
				FROM (SELECT *, lag(to_at, 1, from_at) OVER (ORDER BY to_at) AS before
					FROM gpu_samples WHERE gpu = 'GPU-fake-0')`).Scan(&gaps, &wrong, &resumed)
			if err != nil || gaps != 1 || wrong != 0 {
				t.Errorf("%d gaps, and %d samples with the wrong power: %v", gaps, wrong, err)
			}
			t.Logf("sampling resumed %v after the fault was logged", time.UnixMicro(resumed).Sub(failed))
		})
	}
}

func TestTheDriversProcessIsKeptApart(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	installStandInDriver(t, u)
	u.write("words", "noisy")
	u.env = append(u.env, "TACHO_UPSTREAM_KEY=CANARY", "NVIDIA_API_KEY=CANARY")
	_, upstream := simulate(t, proxytest.Options{})
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	inherited := must(listener.File())
	defer inherited.Close()
	cmd := u.serveCommand(upstream)
	cmd.ExtraFiles = []*os.File{inherited, inherited, inherited}
	s := startServing(t, cmd)

	child := awaitGPUReadings(t, u, s, 1)
	if env := procFile(child, "environ"); strings.Contains(env, "CANARY") || !strings.Contains(env, "LD_") {
		t.Errorf("its environment is %q", env)
	}
	for _, fd := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", child))) {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, "socket:") {
			t.Errorf("%s is %s", fd, target)
		}
	}
	contains(t, procFile(child, "limits"), "Max core file size 0 0")
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		syscall.Kill(child, signal)
	}
	if awaitGPUReadings(t, u, s, 2) != child {
		t.Error("a signal ended it")
	}
	if out := s.output(); strings.Contains(out, "noise") || strings.Contains(out, "GPU not measured") {
		t.Errorf("the driver's noise got through:\n%s", out)
	}

	u.write("words", "hang")
	awaitGPUReadings(t, u, s, 1)
	s.signal(os.Kill)
	eventually(t, "the hung child ends with its parent", func() bool { return !hasDriverLoaded(child) })
}

func TestNoChildStaysWithoutADriver(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// The loader stops at this, even on a machine that has a real one.
	u.write("libnvidia-ml.so.1", "")
	u.env = append(u.env, "LD_LIBRARY_PATH="+u.dir)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	s.awaitOutput(t, "there is no NVIDIA driver")
	s.await(t, "the child ends", func() bool { return len(childPIDs(s.Process.Pid)) == 0 })
	u.fails(nvmlCommandName, exitUsage, "only for tacho itself")
}
