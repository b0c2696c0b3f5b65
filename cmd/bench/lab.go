package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"tacho/proxy/proxytest"
	"tacho/store"
	"tacho/store/record"
)

const pace = 10 * time.Millisecond

// play runs the parts that need a process of their own.
func play(role string, args []string) error {
	if role == "upstream" {
		mux := http.NewServeMux()
		// A server without a tokenizer, so that only the proxies' own work is measured.
		mux.Handle("/", proxytest.New(proxytest.Options{}))
		mux.Handle("/paced/", http.StripPrefix("/paced", proxytest.New(proxytest.Options{TokenTime: pace})))
		mux.HandleFunc("/bulk/", serveBulk)
		mux.HandleFunc("/terse/", serveTerse)
		return http.ListenAndServe(args[0], mux)
	}
	bare := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: args[1]})
	bare.Transport = &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	return http.ListenAndServe(args[0], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Left to stream, a body now and then breaks its reply (golang/go#40747).
		body, _ := io.ReadAll(r.Body) // the upstream refuses half of one
		r.Body = io.NopCloser(bytes.NewReader(body))
		bare.ServeHTTP(w, r)
	}))
}

// A contender is one way to reach the upstream.
type contender struct {
	name, addr string
	command    func(addr string) *exec.Cmd // nil for the direct way
	process    *exec.Cmd
	// sent counts the requests that it answered.
	sent atomic.Int64
}

type lab struct {
	folder                               string
	upstream, direct, nginx, bare, tacho *contender
}

const nginxSettings = `daemon off; master_process off; pid %[1]s/nginx.pid; error_log %[1]s/nginx.log;
events { worker_connections 30000; }
http {
  access_log off; keepalive_requests 100000000;
  client_max_body_size 0; client_body_buffer_size 1m;
  client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s;
  uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
  upstream server { server %[3]s; keepalive 1024; keepalive_requests 100000000; }
  server {
    listen %[2]s backlog=4096;
    location / {
      proxy_pass http://server; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    }
  }
}`

// newLab starts the upstream and tacho, and with peers also the other proxies.
func newLab(withPeers bool) (*lab, error) {
	folder, err := os.MkdirTemp("", "tacho-bench")
	if err != nil {
		return nil, err
	}
	l := &lab{folder: folder}
	l.upstream = &contender{name: "upstream", command: func(addr string) *exec.Cmd {
		return exec.Command(os.Args[0], "-role", "upstream", addr)
	}}
	l.nginx = &contender{name: "nginx", command: func(addr string) *exec.Cmd {
		settings := filepath.Join(folder, "nginx.conf")
		// nginx says so if it is missing.
		_ = os.WriteFile(settings, fmt.Appendf(nil, nginxSettings, folder, addr, l.upstream.addr), 0o600)
		return exec.Command("sh", "-c", `ulimit -n "$(ulimit -Hn)"; PATH=$PATH:/usr/sbin exec nginx -c "$0"`, settings)
	}}
	l.bare = &contender{name: "ReverseProxy", command: func(addr string) *exec.Cmd {
		return exec.Command(os.Args[0], "-role", "bare", addr, l.upstream.addr)
	}}
	l.tacho = l.serving("tacho", l.binary(), l.db())
	if out, err := exec.Command("go", "build", "-o", l.binary(), "tacho/cmd/tacho").CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("building tacho: %w: %s", err, out), l.close())
	}
	started := []*contender{l.upstream, l.tacho}
	if withPeers {
		started = append(started, l.nginx, l.bare)
	}
	for _, c := range started {
		if err := c.start(); err != nil {
			return nil, errors.Join(err, l.close())
		}
	}
	l.direct = &contender{name: "direct", addr: l.upstream.addr}
	return l, nil
}

// serving is a `tacho serve` in front of the upstream.
func (l *lab) serving(name, binary, db string) *contender {
	return &contender{name: name, command: func(addr string) *exec.Cmd {
		return exec.Command(binary, "serve", "--upstream", "http://"+l.upstream.addr, "--listen", addr,
			"--ui-listen", "127.0.0.1:0", "--db", db)
	}}
}

func (l *lab) binary() string { return filepath.Join(l.folder, "tacho") }

func (l *lab) db() string { return filepath.Join(l.folder, "bench.db") }

func (l *lab) contenders() []*contender { return []*contender{l.direct, l.nginx, l.bare, l.tacho} }

func (l *lab) close() error {
	for _, c := range []*contender{l.tacho, l.bare, l.nginx, l.upstream} {
		c.stop()
	}
	return os.RemoveAll(l.folder)
}

func (c *contender) start() error {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.addr = ln.Addr().String()
	c.process = c.command(c.addr)
	if err := errors.Join(ln.Close(), c.process.Start()); err != nil {
		return err
	}
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if resp, err := http.Get("http://" + c.addr + "/v1/models"); err == nil {
			return resp.Body.Close()
		}
	}
	return fmt.Errorf("%s did not start; is it installed?", c.name)
}

func (c *contender) stop() {
	if c.process != nil && c.process.Process != nil {
		// Their errors are that it ended by a signal, as it should.
		_ = c.process.Process.Signal(syscall.SIGTERM)
		_ = c.process.Wait()
	}
	c.process = nil
}

// reportLosses compares the requests that tacho answered with those it stored.
func (l *lab) reportLosses() error {
	l.tacho.stop()
	db, err := store.Open(context.Background(), l.db())
	if err != nil {
		return err
	}
	defer db.Close()
	facts, err := db.Facts(context.Background(), record.AllTime())
	if err != nil {
		return err
	}
	sent := l.tacho.sent.Load()
	fmt.Printf("\ntacho answered %d requests and stored %d.\n", sent, facts.Requests)
	if int64(facts.Requests) != sent {
		return errors.New("records were lost")
	}
	return nil
}
