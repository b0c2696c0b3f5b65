// Package handover passes a serving process's ports to a successor, so that a
// restart refuses no connection.
//
// The successor is the program now on disk, with the same arguments and
// environment. It finds its ports described in TACHO_HANDOVER and open from
// descriptor 4 on. On descriptor 3 it writes "ready", or why it cannot start.
// Releases hand over to one another, so this exchange must not change, but for keys
// in that variable which either side may lack.
//
// cloudflare/tableflip does much the same, but refuses a second handover until
// the first process has left, and here one stream can keep it for hours.
package handover

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	variable     = "TACHO_HANDOVER"
	answerFD     = 3
	firstPortFD  = 4
	readyMessage = "ready"
)

// A manifest is the value of the variable.
type manifest struct {
	Ports []port `json:"ports"`
	State State  `json:"state,omitzero"`
}

// A State is what a process remembers, and its successor should too. It does not go
// by way of the disk, which may be the very thing that is wrong.
type State struct {
	Alerts json.RawMessage `json:"alerts,omitempty"`
}

// A Process is this process's place in a line of them.
type Process struct {
	// program is where to find the successor.
	program string
	// predecessor waits for the answer. It is nil in the first process.
	predecessor *os.File
	// state is the predecessor's.
	state State

	mu sync.Mutex
	// inherited holds the predecessor's ports that Listen has not taken.
	inherited []port
	open      []port
}

// Begin takes what a predecessor has passed on, if there is one. Call it before
// starting any child, which would inherit the ports too.
func Begin() (*Process, error) {
	program, err := programPath()
	if err != nil {
		return nil, err
	}
	p := &Process{program: program}
	described := os.Getenv(variable)
	if described == "" {
		return p, nil
	}
	if err := p.inherit(described); err != nil {
		return nil, fmt.Errorf("%s is for tacho's own use; unset it (%w)", variable, err)
	}
	return p, os.Unsetenv(variable)
}

func (p *Process) inherit(described string) error {
	var m manifest
	if err := json.Unmarshal([]byte(described), &m); err != nil {
		return err
	}
	for i, port := range m.Ports {
		file := os.NewFile(uintptr(firstPortFD+i), port.Address)
		ln, err := net.FileListener(file)
		if err != nil {
			return err
		}
		_ = file.Close() // ln has its own descriptor
		port.listener = ln
		p.inherited = append(p.inherited, port)
	}
	p.state = m.State
	closeOnExec(answerFD)
	p.predecessor = os.NewFile(answerFD, "predecessor")
	return nil
}

// programPath prefers the name that the program was started by. The kernel's own
// answer has its links resolved, and an upgrade may move one of those.
func programPath() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}

// Inherited is empty in the first process, and after a release that passes none on.
func (p *Process) Inherited() State { return p.state }

// First reports whether this is the process that the user started.
func (p *Process) First() bool { return p.predecessor == nil && !supervised() }

// Ready says that this process serves, and gives up the inherited ports that it
// did not take.
func (p *Process) Ready() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range p.inherited {
		_ = port.listener.Close() // nothing was read from it
	}
	p.inherited = nil
	if p.predecessor == nil {
		notify(daemon.SdNotifyReady, servingStatus)
	}
	p.answer(readyMessage)
}

// Fail tells the predecessor why this process cannot start, unless it has started.
func (p *Process) Fail(cause error) { p.answer(cause.Error()) }

func (p *Process) answer(message string) {
	if p.predecessor == nil {
		return
	}
	// These fail only if the predecessor has gone, and then nobody is asking.
	_, _ = io.WriteString(p.predecessor, message)
	_ = p.predecessor.Close()
	p.predecessor = nil
}
