//go:build !unix

package handover

import (
	"errors"
	"net"
	"os"
)

// There is no SIGHUP here, so nothing is ever handed over.

func closeOnExec(int) {}

func socketFile(net.Listener) (*os.File, error) { return nil, errors.ErrUnsupported }

func listenBeside(net.Listener, string) (net.Listener, error) { return nil, errors.ErrUnsupported }
