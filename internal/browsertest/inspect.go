package browsertest

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of every inspected page in this folder")

// settled waits until what was resized has been drawn again.
const settled = `new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))`

// overflowing names what sticks out of the window, if the page scrolls sideways.
const overflowing = `document.documentElement.scrollWidth <= innerWidth ? '' : 'by ' +
	[...document.querySelectorAll('body *:not(.table *)')].filter(e => e.getBoundingClientRect().right > innerWidth)
		.slice(0, 3).map(e => e.cloneNode().outerHTML.slice(0, 100))`

// unpainted names text in a drawing that has SVG's own black, which the dark hides and axe does not see.
const unpainted = `[...document.querySelectorAll('svg text')]
	.find(e => getComputedStyle(e).fill == 'rgb(0, 0, 0)')?.outerHTML ?? ''`

// violations takes axe's options. Only what fails is described, which saves most of its time.
const violations = `axe.run(document, {resultTypes: ['violations'], preload: false, %s})
	.then(result => result.violations
	.filter(v => v.impact == 'serious' || v.impact == 'critical')
	.map(v => v.id + ': ' + v.nodes[0].html.slice(0, 200) + ' ' + v.nodes[0].failureSummary).join('\n'))`

// rulesOfLooks are those of axe's rules that depend on the width or the colours.
const rulesOfLooks = `['color-contrast', 'link-in-text-block', 'scrollable-region-focusable']`

// Inspect checks the open page: it must not scroll sideways, its drawn text must have a colour, and axe-core must
// find no serious or critical violation, both wide and light, and narrow and dark. It leaves the tab wide and light.
func (tab *Tab) Inspect(name string) {
	tab.t.Helper()
	hasAxe := tab.loadAxe()
	for _, look := range []struct {
		width  int64
		scheme string
		// audit has axe's options for the looks that are checked. The others are only for pictures.
		audit string
	}{
		{width: Wide, scheme: "dark"},
		{width: Narrow, scheme: "light"},
		{width: Narrow, scheme: "dark", audit: "runOnly: " + rulesOfLooks},
		{width: Wide, scheme: "light", audit: "iframes: false"},
	} {
		if look.audit == "" && *screenshots == "" {
			continue
		}
		tab.show(look.width, look.scheme)
		pictured := fmt.Sprintf("%s-%d-%s", name, look.width, look.scheme)
		tab.photograph(pictured)
		if by := tab.Eval(overflowing); by != "" {
			tab.t.Errorf("%s scrolls sideways, %s", pictured, by)
		}
		if text := tab.Eval(unpainted); text != "" {
			tab.t.Errorf("in %s, %s has no colour", pictured, text)
		}
		if look.audit == "" || !hasAxe {
			continue
		}
		if found := tab.Eval(fmt.Sprintf(violations, look.audit)); found != "" {
			tab.t.Errorf("in %s, axe-core finds:\n%s", pictured, found)
		}
	}
}

func (tab *Tab) show(width int64, scheme string) {
	tab.t.Helper()
	tab.Resize(width)
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	tab.check(err)
	tab.Eval(settled)
}

func (tab *Tab) photograph(name string) {
	tab.t.Helper()
	if *screenshots == "" {
		return
	}
	png, err := run(tab, chromedp.FullScreenshot(100))
	tab.check(err)
	tab.check(os.MkdirAll(*screenshots, 0o755))
	tab.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
	tab.Eval(settled)
}

// loadAxe takes axe-core from where .ci/run installs it. Without it only a subtest is skipped,
// so that the other checks still count.
func (tab *Tab) loadAxe() bool {
	tab.t.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	script, err := os.ReadFile(filepath.Join(cache, "tacho-tools/axe-core/node_modules/axe-core/axe.min.js"))
	if err != nil {
		tab.t.Run("axe-core", func(t *testing.T) { missing(t, "axe-core") })
		return false
	}
	if tab.Eval("typeof axe") == "undefined" {
		_, err = run(tab, chromedp.Evaluate[bool](string(script)+"\n;true"))
		tab.check(err)
	}
	return true
}
