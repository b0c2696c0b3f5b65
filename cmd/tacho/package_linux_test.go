//go:build release

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"tacho/proxy/proxytest"
)

// .ci/release runs this, and any other test whose name begins with TestTheDeb.
func TestTheDebProxiesAndReports(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("releases are made on amd64")
	}
	goreleaser := program(t, "goreleaser")
	dpkg := program(t, "dpkg-deb")
	u := newUser(t)
	u.write("release.yaml", string(must(os.ReadFile("../../.goreleaser.yaml")))+"\ndist: "+u.path("dist"))
	release := exec.Command(goreleaser, "release", "--snapshot", "--config", u.path("release.yaml"))
	release.Dir = "../.."
	release.Env = append(os.Environ(), "ONLY_AMD64=1")
	stdoutOf(t, release)
	stdoutOf(t, exec.Command(dpkg, "--extract", must(filepath.Glob(u.path("dist/*.deb")))[0], u.path("root")))
	read := func(name string) string { return string(must(os.ReadFile(u.path("root/" + name)))) }
	contains(t, read("usr/share/doc/tacho/THIRD_PARTY_NOTICES"), "Leon Sorokin", "modernc.org/sqlite", "Apache License")
	contains(t, read("usr/share/bash-completion/completions/tacho"), "__start_tacho")

	// The unit's own command line, with its paths moved to where the package was unpacked.
	_, line, _ := strings.Cut(read("usr/lib/systemd/system/tacho.service"), "ExecStart=")
	line, _, _ = strings.Cut(line, "\n")
	words := strings.Fields(strings.ReplaceAll(" "+line, " /", " "+u.path("root")+"/"))
	_, upstream := simulate(t, proxytest.Options{})
	words = append(words, "--upstream", upstream, "--db", u.path("t.db"))
	words = append(words, "--listen", "127.0.0.1:0", "--ui-listen", "127.0.0.1:0")
	s := startServing(t, exec.Command(words[0], words[1:]...))
	post(t, s.base+chatPath, script("say 42", ""))
	if _, script := get(t, s.ui+"/static/uplot/uPlot.iife.min.js"); !strings.Contains(script, "uPlot") {
		t.Error("the UI's assets are missing")
	}
	s.stop()
	contains(t, stdoutOf(t, exec.Command(words[0], "report", "--db", u.path("t.db"))), "42 tokens generated")
}
