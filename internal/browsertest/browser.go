// Package browsertest drives a real headless Chromium for tests.
//
// A test binary shares one Chromium, and each test has a tab of its own. Any error in a tab's console fails its
// test. With the flag -screenshots DIR, [Tab.Inspect] saves pictures there.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is how long anything may take, on a busy machine and under the race detector.
const patience = time.Minute

// A Browser starts when its first tab is asked for. The zero Browser is ready; close it in TestMain.
type Browser struct {
	once sync.Once
	ctx  context.Context
	stop context.CancelFunc
	err  error
}

func (b *Browser) start(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(2*patience))
	allocated, stop := chromedp.NewExecAllocator(context.Background(), options...)
	b.stop = stop
	b.ctx, _ = chromedp.NewContext(allocated)
	b.err = chromedp.Do(b.ctx, chromedp.Navigate("about:blank"))
}

// Close ends Chromium, if it was started.
func (b *Browser) Close() {
	if b.stop != nil {
		_ = chromedp.Cancel(b.ctx) // stop kills one that does not leave
		b.stop()
	}
}

// missing skips a test that lacks an outside program, except in CI.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing; .ci/run should have installed it", what)
	}
	t.Skipf("%s is missing; .ci/run shows how to install it", what)
}

func chromium(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		missing(t, "chromium")
	}
	return path
}
