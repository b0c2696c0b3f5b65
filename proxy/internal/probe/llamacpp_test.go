package probe

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"tacho/store/record"
)

const tinyModel = "../../../testdata/tinythink/tinythink.gguf"

// spareAddress returns a client for an address that nothing listens on yet.
func spareAddress(t *testing.T) Client {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	root := &url.URL{Scheme: "http", Host: ln.Addr().String()}
	return Client{Root: root, Transport: &http.Transport{DisableKeepAlives: true}}
}

// realLlamaCpp starts llama-server at c's address.
func realLlamaCpp(t *testing.T, c Client, args ...string) (stop func()) {
	program, err := exec.LookPath("llama-server")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("llama-server is not installed")
	}
	cmd := exec.Command(program, append(args, "--port", c.Root.Port(), "-t", "1", "-c", "512")...)
	cmd.Env = append(os.Environ(), "LLAMA_CACHE="+t.TempDir())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		// An interrupt lets a router stop its children.
		if cmd.Process.Signal(os.Interrupt) != nil {
			cmd.Process.Kill()
		}
		cmd.Wait()
	})
	t.Cleanup(stop)
	waitUntil(t, "llama-server up", func() bool {
		_, err := c.call(t.Context(), "/health", nil)
		return err == nil
	})
	return stop
}

func TestRealLlamaCppRestartedWithSpeculation(t *testing.T) {
	c := spareAddress(t)
	stop := realLlamaCpp(t, c, "-m", tinyModel, "--alias", "tiny")
	p, f := startProber(t, c)
	for _, flags := range [][]string{{"--spec-type", "ngram-simple"}, nil} {
		stop()
		p.Await(t.Context())
		stop = realLlamaCpp(t, c, append(flags, "-m", tinyModel, "--alias", "tiny")...)
		p.Await(t.Context())
	}
	p.Used("tiny", "")
	p.Stop()
	if got := f.history("tiny", record.TraitSpeculative); got != "none,on,none" {
		t.Errorf("speculation was %q", got)
	}
	if n := p.Restarts(); n < 2 {
		t.Errorf("%d restarts were noticed", n)
	}
}

func TestRealLlamaCppRouterWithAndWithoutItsKey(t *testing.T) {
	model, _ := filepath.Abs(tinyModel)
	presets := filepath.Join(t.TempDir(), "presets.ini")
	text := fmt.Sprintf("[idle]\nmodel = %s\n[tiny]\nmodel = %[1]s\nalias = nick\nload-on-startup = true\n", model)
	if err := os.WriteFile(presets, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c := spareAddress(t)
	realLlamaCpp(t, c, "--models-preset", presets, "--api-key", "k")
	for _, c.Key = range []string{"k", ""} {
		var found *Server
		waitUntil(t, "a loaded model", func() bool {
			found = Identify(t.Context(), c, "")
			return len(found.Models) > 0
		})
		m, ok := found.Model("nick")
		if _, idleLoaded := found.Model("idle"); !ok || m.Name != "tiny" || !m.Window().Is(512) || idleLoaded {
			t.Errorf("with key %q: %+v", c.Key, found)
		}
	}
}
