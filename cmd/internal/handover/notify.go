package handover

import (
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
)

// What a service manager is told, by sd_notify(3).
const (
	notifyVariable = "NOTIFY_SOCKET"
	mainPID        = "MAINPID="
	// The package's postinstall takes any status to mean that SIGHUP is understood.
	servingStatus = "STATUS=Serving"
	failedStatus  = "STATUS=Serving as before: the last reload failed, and the log says why"
)

// notify does nothing without a service manager.
func notify(lines ...string) {
	// One that cannot be reached must not cost the traffic anything.
	_, _ = daemon.SdNotify(false, strings.Join(lines, "\n"))
}
