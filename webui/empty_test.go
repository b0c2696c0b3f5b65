package webui

import "testing"

func TestEveryTabOpensWithNothingRecorded(t *testing.T) {
	s := emptySite(t)
	tab := chromium.Tab(t)
	for _, to := range s.server.navigation("") {
		tab.Open(s.url(to.Path))
		tab.Shows("header [aria-current]", to.Name)
		if tab.Text("main > :not(.heading, #health)") == "" {
			t.Errorf("%s says nothing", to.Name)
		}
	}
	tab.Open(s.url("presets"))
	tab.Inspect("none-presets")
}
