package postgrestest

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody stands in for root, as whom PostgreSQL refuses to run.
const nobody = 65534

// confine makes cmd run unprivileged, and end with this process.
func confine(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// handOver gives files to the user of a confined command.
func handOver(paths ...string) error {
	if os.Getuid() != 0 {
		return nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return err
		}
	}
	return nil
}
