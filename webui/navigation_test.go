package webui

import (
	"testing"

	"tacho/internal/browsertest"
	"tacho/report"
)

func TestTheNavigationFitsAPhoneAndHasHostsOnlyIfThereAreSeveral(t *testing.T) {
	const tabs = "Overview|Capacity|Changes|Who|Presets|Requests|Live"
	tab := oddSite(t).open("presets")
	if got := tab.Text("header nav a"); got != tabs {
		t.Errorf("one host has %s", got)
	}
	tab.Inspect("odd-presets")
	tab.Open(browse(t, report.Options{}, oddDB(), idleDB()).url("live"))
	if got := tab.Text("header nav a"); got != tabs+"|Hosts" {
		t.Errorf("two hosts have %s", got)
	}
	tab.Resize(browsertest.Narrow)
	if rows := tab.Eval("new Set([...document.querySelectorAll('header nav a')].map(a => a.offsetTop)).size"); rows != "1" {
		t.Errorf("on a phone the tabs take %s rows", rows)
	}
}
