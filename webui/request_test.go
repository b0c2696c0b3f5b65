package webui

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

// streamed waits half a second, and then generates at 20 tok/s.
func streamed(r *record.Request) {
	r.Stream = record.Some(true)
	r.TTFTMS = record.Some(500.0)
	r.LatencyMS = record.Some(10_500.0)
}

func delayed(r *record.Request, ms float64) {
	r.TTFTMS.V += ms
	r.LatencyMS.V += ms
}

// A slowCase is one request among ordinary ones, and what its page must say.
type slowCase struct {
	id     string
	change func(*record.Request)
	says   string
}

var slowCases = []slowCase{
	{"usual", func(*record.Request) {},
		"It was not slow: it took 10.5 s, and this client's requests usually take 10.5 s."},
	{"stranger", func(r *record.Request) { r.Client = "new" }, "and requests to this model usually take 10.5 s."},
	{"lone", func(r *record.Request) { r.Model = "rare" }, "tacho can't tell whether that is slow"},
	{"long", func(r *record.Request) {
		r.CompletionTokens = tokens(2000)
		r.ReasoningTokens = tokens(1500)
		r.LatencyMS.V = 100_500
	}, "because it generated 2,000 tokens and not the usual 200, 1,500 of them thinking."},
	{"cold", func(r *record.Request) {
		delayed(r, 40_000)
		r.ServerLoadMS = record.Some(40_000.0)
	}, "because the server spent 40 s loading the model."},
	{"upload", func(r *record.Request) {
		delayed(r, 20_000)
		r.ForwardedMS = record.Some(20_000.0)
	}, "because the request took 20 s to reach the server."},
	{"reread", func(r *record.Request) {
		delayed(r, 20_000)
		r.PromptTokens = tokens(50_000)
		r.CachedTokens = tokens(0)
		r.PrefixBreak = record.InTools
	}, "with 50,000 uncached tokens of prompt against the usual 100, after a change in the tools."},
	{"mystery", func(r *record.Request) { delayed(r, 20_000) }, "for its first token; tacho can't tell why."},
	{"crawl", func(r *record.Request) {
		r.LatencyMS.V = 40_500
		r.MeanConcurrency = record.Some(12.0)
	}, "because it got 5 tok/s and not the usual 20, with 12 requests in flight."},
	{"brief", func(r *record.Request) {
		r.CompletionTokens = tokens(20)
		r.TTFTMS.V = 8000
		r.LatencyMS.V = 9000
		r.ServerQueueMS = record.Some(7500.0)
	}, "slow for its length, because it spent 7.5 s in the server's queue."},
	{"unstreamed", func(r *record.Request) {
		r.Stream.V = false
		r.TTFTMS = record.Opt[float64]{}
		r.LatencyMS.V = 50_000
	}, "it got 4 tok/s and not the usual 20; its tokens were not streamed, so tacho can't tell how much was waiting."},
	{"starved", func(r *record.Request) {
		r.Outcome = record.ClientLeft
		r.TTFTMS = record.Opt[float64]{}
		r.CompletionTokens = record.Opt[int64]{}
		r.LatencyMS.V = 60_000
	}, "because it waited 60 s and got no token"},
	{"refused", func(r *record.Request) {
		r.Outcome = record.Rejected
		r.ErrorKind = record.ContextOverflow
		r.TTFTMS = record.Opt[float64]{}
		r.LatencyMS.V = 12
	}, "It was rejected after 12 ms: too long for the context window."},
	{"untimed", func(r *record.Request) {
		r.TTFTMS = record.Opt[float64]{}
		r.SetUntimed()
	}, "tacho can't tell how long it took"},
	{"window", func(r *record.Request) {
		r.Truncated.V = true
		r.TruncatedBy = record.ByContext
		r.ContextWindow = tokens(300)
		r.FinishReason = "completed"
	}, "(100 + 200 tokens) filled the context window of 300. A higher cap would not help. " +
		"The server said completed, as"},
	{"unexplained", func(r *record.Request) {
		r.Truncated.V = true
		r.TruncatedBy = record.ByUnknown
		r.ContextWindow = record.Opt[int64]{}
	}, "tacho can't tell which limit cut it: it does not know the context window."},
}

var slowDB = fixture("slow", func(s *scene) {
	const crowdAt = 20*time.Hour + 10*time.Minute
	s.watch("default")
	s.add(48, 0, 30*time.Minute, func(_ int, r *record.Request) { streamed(r) })
	s.add(48, 5*time.Minute, 30*time.Minute, func(int, *record.Request) {})
	s.add(len(slowCases), 10*time.Hour+10*time.Minute, 30*time.Minute, func(i int, r *record.Request) {
		streamed(r)
		r.ID = slowCases[i].id
		slowCases[i].change(r)
	})
	s.add(1, crowdAt, 0, func(_ int, r *record.Request) {
		streamed(r)
		delayed(r, 50_000)
		r.ID = "crowded"
		r.Concurrency = tokens(300)
	})
	s.add(2000, crowdAt-5*time.Second, 25*time.Millisecond, func(i int, r *record.Request) {
		streamed(r)
		r.Model = "other"
		r.Client = "batch"
		if i%100 == 0 {
			r.Client = oddClients[i/100%len(oddClients)]
		}
		delayed(r, float64(i%7)*1000)
	})
	s.add(1, crowdAt, 0, func(_ int, r *record.Request) { r.Upstream = "elsewhere" })
	s.add(1, 0, 0, func(_ int, r *record.Request) {
		r.ID = "marathon"
		r.Client = "batch"
		r.StartedAt = s.start.Add(crowdAt - time.Hour)
		r.LatencyMS.V = 3_700_000
	})
	for i, waiting := range []int{0, 120, 250, 180, 90, 30, 0, 0} {
		from := s.start.Add(crowdAt + time.Duration(i-1)*record.SampleEvery)
		span := record.Span{From: from, To: from.Add(record.SampleEvery)}
		s.ServerSample(&record.ServerSample{Upstream: "default", Span: span, Waiting: tokens(waiting)})
	}
})

func TestARequestSaysWhyItWasSlow(t *testing.T) {
	site := browse(t, report.Options{}, slowDB())
	for _, c := range slowCases {
		page := site.page("request?id=" + c.id)
		said := strings.Join(captured(page, `class="(?:remark|detail)">([^<]*)`), "\n")
		if !strings.Contains(said, c.says) {
			t.Errorf("%s lacks %q in:\n%s", c.id, c.says, said)
		}
		if strings.Contains(page, ">-1") {
			t.Errorf("%s shows a time of -1", c.id)
		}
	}
	site.get("request?id=none", http.StatusNotFound)
}

func TestARequestAmongThousandsInABrowser(t *testing.T) {
	tab := browse(t, report.Options{}, slowDB()).open("request?id=crowded")
	tab.Shows(".answer", "it waited 50.5 s for its first token while the server's queue held up to 250, "+
		"with 300 requests in flight (mostly from batch).")
	tab.Shows("#beside", "2,001 other requests ran on default", "The most came from batch, with 99%",
		"1,981 requests", "up to 250 waiting", "1 more client")
	if bars := tab.Eval("document.querySelectorAll('.lane a').length"); bars != "48" {
		t.Errorf("it draws %s bars", bars)
	}
	tab.Inspect("crowded-request")
	tab.Follow(".lane a")
	tab.Shows(".subtitle", "marathon")
}

func TestABarLeadsToItsOwnHostsRequest(t *testing.T) {
	var paths []string
	for i, host := range []string{"one", "two"} {
		s := newScene(host)
		paths = append(paths, s.path(t))
		s.write(t, paths[i], func(s *scene) {
			s.watch("default")
			s.add(3, time.Duration(i)*time.Millisecond, time.Second, func(n int, r *record.Request) {
				r.ID = []string{"a", "b", "c"}[n]
				r.Client = host
			})
		})
	}
	site := browse(t, report.Options{}, paths...)
	links := captured(site.page("request?id=b@two"), `href="(\./request\?[^"]*)"`)
	if strings.Join(links, " ") != "./request?id=a%40two ./request?id=c%40two" {
		t.Errorf("the bars lead to %v", links)
	}
}

func TestTheDemosSlowestStartInABrowser(t *testing.T) {
	tab := demoSite(t).open("requests?sort=ttft_ms&" + demoWeek)
	tab.Follow("tbody a")
	// Its client sent nothing but this flood, which must not pass for what is usual. Its prompt is no cause.
	tab.Shows(".answer", "requests to this model usually", "while the server's queue held", "(mostly from evals).")
	// The server had been idle, so its first reading ends a long sample.
	const before = `document.querySelector('.during').x.baseVal.valueInSpecifiedUnits -
		document.querySelector('.queued:not([height="0%"])').x.baseVal.valueInSpecifiedUnits`
	if early := must(strconv.ParseFloat(tab.Eval(before), 64)); early > 2 {
		t.Errorf("the queue is drawn %v%% of the width before the flood came", early)
	}
	tab.Inspect("demo-request")
}
