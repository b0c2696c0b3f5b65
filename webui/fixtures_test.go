package webui

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tacho/internal/browsertest"
	"tacho/internal/demo"
	"tacho/report"
	"tacho/store/record"
)

var (
	chromium browsertest.Browser
	// fixtures is the folder of the databases that all tests share, and none may change.
	fixtures string
)

func TestMain(m *testing.M) {
	fixtures = must(os.MkdirTemp("", "tacho-webui"))
	defer os.RemoveAll(fixtures)
	defer chromium.Close()
	m.Run()
}

// fixture returns a function that makes a database when it is first called, and gives its path.
func fixture(name string, fill func(*scene)) func() string {
	return sync.OnceValue(func() string {
		path := filepath.Join(fixtures, name+".db")
		if err := newScene(name).store(context.Background(), path, fill); err != nil {
			panic(err)
		}
		return path
	})
}

// demoWeek is the second of the demo's weeks, in which its stories happen.
const demoWeek = "from=2026-03-02T00:00:00Z&to=2026-03-09T00:00:00Z"

var (
	demoDB  = fixture("demo", func(s *scene) { demo.Seed(s.Loader, time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC)) })
	emptyDB = fixture("empty", func(*scene) {})
	oddDB   = fixture("odd", oddTraffic)
	// idleDB is a second host, beside any of those.
	idleDB = fixture("idle", func(s *scene) { s.watch("default") })
)

// demoOptions are the settings of `tacho demo`.
func demoOptions() report.Options {
	return report.Options{
		ElectricityPrice: 0.3,
		Currency:         "USD",
		MonthlyCost:      110,
		Prices:           map[string]report.Price{"": {Input: 0.5, CachedInput: record.Some(0.05), Output: 4}},
	}
}

func demoSite(t *testing.T) site  { return browse(t, demoOptions(), demoDB()) }
func emptySite(t *testing.T) site { return browse(t, report.Options{}, emptyDB()) }
func oddSite(t *testing.T) site   { return browse(t, report.Options{}, oddDB()) }

// The first two of each differ only at their ends, and the last is unknown.
var (
	oddClients = []string{
		"AsyncOpenAI/Python 1.109.1 from 192.168.178.101 with the key 3f9a1c2e",
		"AsyncOpenAI/Python 1.109.1 from 192.168.178.101 with the key 3f9a1c7b",
		`<img src=x onerror=alert(1)>"'</td>`,
		"夜間バッチ 🌙 مساعد",
		strings.Repeat("unbroken", 12),
		"",
	}
	oddModels = []string{"Qwen/Qwen3-30B-A3B-Instruct-2507-FP8", "Qwen/Qwen3-30B-A3B-Instruct-2507-AWQ", ""}
)

// oddTraffic is within the default period. Its ids are odd1, odd2 and so on.
func oddTraffic(s *scene) {
	s.watch("default")
	for c, client := range oddClients {
		s.add(60, time.Duration(c)*time.Minute, 37*time.Minute, func(i int, r *record.Request) {
			r.Client = client
			r.Model = oddModels[c%len(oddModels)]
			r.User = []string{"night.shift.on-call-rota@research.example.org", "<b>bo</b>", ""}[i%3]
			r.Stream = record.Some(true)
			r.TTFTMS = record.Some(float64(200 + 10*i))
			r.CompletionTokens = tokens(100 + 5*i)
			r.MaxTokens = tokens(500)
			if i%6 == 0 {
				cutAt(r, 500, record.ByRequestCap)
			}
		})
	}
}

// url takes a relative link, as pages have them.
func (s site) url(link string) string {
	return "http://" + s.server.ln.Addr().String() + "/" + strings.TrimPrefix(link, "./")
}

// open shows a page in a new tab of Chromium.
func (s site) open(link string) *browsertest.Tab {
	s.t.Helper()
	tab := chromium.Tab(s.t)
	tab.Open(s.url(link))
	return tab
}
