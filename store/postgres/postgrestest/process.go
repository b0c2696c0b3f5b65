package postgrestest

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"

	psutil "github.com/shirou/gopsutil/v4/process"
)

// A process is a server's first.
type process struct {
	os   *os.Process
	pid  int
	done chan struct{}
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	done := make(chan struct{})
	started := make(chan error)
	go func() {
		// Linux signals a child when the thread that started it ends, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // it ends by a signal, or says why in its log
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &process{os: cmd.Process, pid: cmd.Process.Pid, done: done}, nil
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// quit is PostgreSQL's immediate shutdown, which frees its shared memory.
func (p *process) quit() {
	if p.os.Signal(syscall.SIGQUIT) != nil {
		p.kill()
	}
	<-p.done
}

// kill finds the children one by one, as each leads a process group of its own.
// Its calls fail only for a process that has ended by itself.
func (p *process) kill() {
	if parent, err := psutil.NewProcess(int32(p.pid)); err == nil && !p.ended() {
		_ = parent.Suspend() // or it would start others
		children, _ := parent.Children()
		for _, child := range children {
			_ = child.Kill()
		}
	}
	_ = p.os.Kill()
	<-p.done
}
