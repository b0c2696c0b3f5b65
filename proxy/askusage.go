package proxy

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// AskUsage says when tacho asks a server for the usage that a stream would
// otherwise lack. It is the one case in which tacho changes a body.
type AskUsage string

// The settings. The zero value is AskAuto.
const (
	AskAuto   AskUsage = "auto"
	AskAlways AskUsage = "always"
	AskNever  AskUsage = "never"
)

// appliesTo leaves out llama.cpp, whose timings come unasked, and unknown
// servers, which may reject the option.
func (a AskUsage) appliesTo(runtime record.Runtime) bool {
	needed := runtime == record.VLLM || runtime == record.SGLang || runtime == record.Ollama
	return a == AskAlways || a != AskNever && needed
}

// A usageCase is what decides whether a server sends usage unasked.
type usageCase struct {
	model, version string
	options        measure.StreamOptions
	restarts       int64
}

// shouldAskForUsage reports whether usage would be missing from the reply. A server can be set to
// send it always, for a gateway to bill by, and then tacho must not take it out again. Where the
// reply would not show that, a stream first goes unasked as a trial.
func (m *meter) shouldAskForUsage() bool {
	options, lacks := m.request.LacksUsage()
	if !lacks {
		return false
	}
	model := m.p.finisher.model(m)
	ask := m.p.opts.AskUsage
	if !ask.appliesTo(model.Runtime) {
		return false
	}
	version := cmp.Or(model.Traits[record.TraitVersion], m.p.prober.Server().Version)
	showsForcing := model.Runtime == record.VLLM && options != measure.OptionsSilent && forcesRunningUsage(version)
	m.movesFingerprint = model.Runtime == record.VLLM
	if ask == AskAlways || model.Runtime == record.Ollama || showsForcing {
		return true
	}
	if model.SendsUsage.Known {
		return !model.SendsUsage.V
	}
	trial := usageCase{model: model.Name, version: version, options: options, restarts: m.p.prober.Restarts()}
	if m.p.withholdsUsage.Contains(trial) {
		return true
	}
	m.usageTrial = &trial
	return false
}

// forcesRunningUsage reports whether that release of vLLM is known to put forced usage on every
// chunk, where the filter sees it.
func forcesRunningUsage(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > 0 || minor >= 27)
}

// learnAboutUsage notes the result of a trial. Only a whole stream shows that no usage comes.
func (m *meter) learnAboutUsage() {
	if m.usageTrial != nil && m.rec.Outcome == record.OK && m.reading.Complete() && !m.reading.SentUsage() {
		m.p.withholdsUsage.Add(*m.usageTrial, struct{}{})
	}
}

// A usageStripper is a reply's body without what asking for usage added.
type usageStripper struct {
	from     io.ReadCloser
	problems *problemLog
	filter   measure.UsageFilter
	// failed is set once the filter has panicked. The rest then passes as it is.
	failed  bool
	pending []byte
	err     error
}

func newUsageStripper(from io.ReadCloser, budget measure.Budget, problems *problemLog) *usageStripper {
	s := &usageStripper{from: from, problems: problems}
	s.filter.Limit(budget)
	return s
}

// strippable reports whether resp is a stream that can be filtered.
func strippable(resp *http.Response) bool {
	return resp.StatusCode == http.StatusOK && strings.Contains(resp.Header.Get("Content-Type"), "event-stream") &&
		measure.Encoding(resp.Header.Get("Content-Encoding")) == ""
}

// ready reports whether Read needs nothing more from the upstream.
func (s *usageStripper) ready() bool { return len(s.pending) > 0 || s.err != nil }

func (s *usageStripper) Read(p []byte) (int, error) {
	for len(s.pending) == 0 {
		if s.err != nil {
			return 0, s.err
		}
		var n int
		n, s.err = s.from.Read(p)
		s.pending = s.strip(p[:n], s.err != nil)
	}
	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

func (s *usageStripper) strip(piece []byte, last bool) (kept []byte) {
	if s.failed {
		return piece
	}
	held := s.filter.Rest()
	defer func() {
		if v := recover(); v != nil {
			s.problems.panicked(measuringFailed, v)
			s.failed = true
			kept = slices.Concat(held, piece)
		}
	}()
	kept = s.filter.Filter(piece)
	if last {
		kept = append(kept, s.filter.Rest()...)
	}
	return kept
}

func (s *usageStripper) Close() error { return s.from.Close() }
