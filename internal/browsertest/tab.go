package browsertest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// The widths of a laptop and of a phone, in pixels.
const (
	Wide   = 1280
	Narrow = 390
)

// A Tab is one test's window, [Wide] and light at first. Its methods end the test if they fail.
// Selectors are those of CSS.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	expected []string
}

// Tab opens a tab that closes with the test.
func (b *Browser) Tab(t *testing.T) *Tab {
	t.Helper()
	path := chromium(t)
	b.once.Do(func() { b.start(path) })
	if b.err != nil {
		t.Fatal(b.err)
	}
	ctx, closeTab := chromedp.NewContext(b.ctx)
	tab := &Tab{t: t, ctx: ctx}
	// The tab lives as long as the context of its first action, so that one has no deadline.
	tab.check(chromedp.Do(ctx, chromedp.EmulateViewport(Wide, 800)))
	console := chromedp.Console(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range console {
			bad := err == nil && (message.Type == "error" || message.Type == chromedp.ConsoleException)
			if bad && !tab.expects(message.Text) {
				t.Errorf("in the console: %s (%s)", message.Text, message.URL)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-done
	})
	return tab
}

// ExpectError lets the console have errors that contain text, such as "status of 400".
func (tab *Tab) ExpectError(text string) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	tab.expected = append(tab.expected, text)
}

func (tab *Tab) expects(message string) bool {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	for _, text := range tab.expected {
		if strings.Contains(message, text) {
			return true
		}
	}
	return false
}

func (tab *Tab) check(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Do runs any actions of chromedp.
func (tab *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	_, err := run(tab, chromedp.Steps(actions...))
	tab.check(err)
}

// Open loads a page.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(url))
}

// Loading runs actions that lead to another page, waits for it, and returns its status.
func (tab *Tab) Loading(actions func()) int {
	tab.t.Helper()
	tab.Eval("window.left = true")
	actions()
	tab.Wait("!window.left && document.readyState == 'complete'")
	status, err := run(tab, chromedp.Evaluate[int]("performance.getEntriesByType('navigation')[0].responseStatus"))
	tab.check(err)
	return status
}

// Follow clicks a link or a form's button, waits for the page, and returns its status.
func (tab *Tab) Follow(selector string) int {
	tab.t.Helper()
	return tab.Loading(func() { tab.Click(selector) })
}

// Click clicks the first match.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Type replaces a field's text, key by key.
func (tab *Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.Focus(selector)
	tab.Eval("document.activeElement.value = ''")
	tab.Keys(text)
}

// Focus gives the keyboard to the first match.
func (tab *Tab) Focus(selector string) {
	tab.t.Helper()
	tab.Do(chromedp.Focus(chromedp.CSS(selector)))
}

// Keys presses keys. The package github.com/chromedp/chromedp/kb names those such as Escape.
func (tab *Tab) Keys(keys string) {
	tab.t.Helper()
	tab.Do(chromedp.KeyEvent(keys))
}

// Drag drags the mouse across the first match, between two shares of its width.
func (tab *Tab) Drag(selector string, from, to float64) {
	tab.t.Helper()
	const locate = `{
		const e = document.querySelector(%q);
		e.scrollIntoView({block: 'center'});
		e.getBoundingClientRect().toJSON();
	}`
	type rectangle struct {
		X      float64 `json:"x"`
		Y      float64 `json:"y"`
		Width  float64 `json:"width"`
		Height float64 `json:"height"`
	}
	box, err := run(tab, chromedp.Evaluate[rectangle](fmt.Sprintf(locate, selector)))
	tab.check(err)
	y := box.Y + box.Height/2
	tab.Do(chromedp.DragAndDropXY(box.X+from*box.Width, y, box.X+to*box.Width, y))
}

// Resize sets the window's width.
func (tab *Tab) Resize(width int64) {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(width, 800))
}

// Zone puts the browser in a time zone, such as "Asia/Tokyo".
func (tab *Tab) Zone(name string) {
	tab.t.Helper()
	zone := emulation.SetTimezoneOverrideParams{TimezoneID: name}
	_, err := chromedp.Call(tab.ctx, emulation.SetTimezoneOverride, zone)
	tab.check(err)
}

func (tab *Tab) eval(expression string) (string, error) {
	script := "(async () => String(await (" + expression + ")))()"
	return run(tab, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
}

// Eval returns the value of a JavaScript expression, or of its promise, as a string.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	value, err := tab.eval(expression)
	tab.check(err)
	return value
}

// Text returns the visible texts of all matches, joined by "|".
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return tab.Eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join('|')", selector))
}

// Wait waits until a JavaScript condition holds. It outlasts a change of page.
func (tab *Tab) Wait(condition string) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		value, err := tab.eval("!!(" + condition + ")")
		if value == "true" {
			return
		}
		if time.Now().After(deadline) {
			tab.t.Fatalf("this never held: %s (error: %v)", condition, err)
		}
	}
}

// WaitText waits until a match's text contains text.
func (tab *Tab) WaitText(selector, text string) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))", selector, text))
}

// Shows fails the test unless the matches' text contains each of the texts.
func (tab *Tab) Shows(selector string, texts ...string) {
	tab.t.Helper()
	shown := tab.Text(selector)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			tab.t.Errorf("%s lacks %q in:\n%s", selector, text, shown)
		}
	}
}
