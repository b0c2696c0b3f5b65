package exchange

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// readLlamaSwap reads an entry of llama-swap's activity: from its API, its table or its page's Markdown.
// Each spells the keys its own way.
func (rd *reading) readLlamaSwap(w *row, r *record.Request) error {
	l := logRow{reading: rd, values: w.byKey()}
	l.values["tokens"].ForEach(func(key, value gjson.Result) bool {
		l.values[key.Str] = value
		return true
	})
	undoDisplay(l.values)

	if path := l.text("req_path", "path"); path != "" {
		r.API = apiAt(path)
		if r.API == "" {
			return NotInference
		}
	}
	// It stamps an entry once the reply has ended.
	ended := l.moment(nil, "timestamp", "ts_created", "time")
	l.require("timestamp", !ended.IsZero())
	key, duration := l.value("duration_ms", "duration")
	l.require(key, !duration.absent())
	l.fail(key, rd.set(rd.fields["latency_ms"], duration))
	r.StartedAt = startOf(ended, r.LatencyMS)
	rd.Notes.WholeSeconds = (rd.Notes.WholeSeconds || rd.Notes.Rows <= 1) && ended.Nanosecond() == 0
	if id := l.count("id"); id.Known {
		// Its ids start again when it does, unless it keeps a file.
		r.ID = fmt.Sprintf("llama-swap-%d-%d", ended.Unix(), id.V)
	}
	r.Model = l.text("model", "model_id")
	r.Status = l.positive("resp_status_code", "status")
	r.Outcome = outcomeOf(r.Status)
	r.ErrorKind = r.Failure()
	if kind := l.text("resp_content_type", "content_type"); kind != "" && r.Outcome == record.OK {
		r.Stream = record.Some(strings.Contains(kind, "event-stream"))
	}
	l.setSwapTokens(r)
	return l.err
}

func (l *logRow) setSwapTokens(r *record.Request) {
	read := l.count("input_tokens", "prompt")
	r.CompletionTokens = l.positive("output_tokens", "generated")
	if read.V == 0 && !r.CompletionTokens.Known {
		// It found no usage in the reply, and left every figure at 0.
		return
	}
	if r.CompletionTokens.Known {
		r.CompletionSource = record.Reported
	}
	r.CachedTokens = l.count("cache_tokens", "cached")
	if drafted := l.positive("draft_tokens"); drafted.Known {
		r.DraftTokens = drafted
		r.AcceptedDraftTokens = l.count("draft_acc_tokens")
	}
	prefill := l.speed("prompt_per_second", "prefill")
	decode := l.speed("tokens_per_second", "decode")
	r.ServerDecodeMS = timeAt(decode, r.CompletionTokens.V)

	// llama.cpp's timings, which the speeds come from, count only what was not cached. So does Anthropic's usage.
	fromTimings := max(prefill, decode) > 0 && cmp.Or(r.Runtime, record.LlamaCpp) == record.LlamaCpp
	prompt := read.V
	if fromTimings || r.API == record.Messages || r.CachedTokens.V > read.V {
		prompt += r.CachedTokens.V
	}
	if prompt > 0 && read.Known {
		r.PromptTokens = record.Plausible(record.Some(prompt))
	}
	if fromTimings {
		r.ServerPrefillMS = timeAt(prefill, read.V)
	}
}

// speed is 0 or less if it is not known.
func (l *logRow) speed(keys ...string) float64 {
	key, v := l.value(keys...)
	if v.absent() {
		return 0
	}
	speed, err := l.numberOf(v, false)
	l.fail(key, err)
	return speed
}

func timeAt(tokS float64, tokens int64) record.Opt[float64] {
	ms := math.Round(float64(tokens)/tokS*1e6) / 1000
	if tokS <= 0 || tokens <= 0 || ms > record.Millis(record.MaxLatency).V {
		return record.Opt[float64]{}
	}
	return record.Some(ms)
}

var (
	localCount = regexp.MustCompile(`^\d{1,3}(\D\d{2,3})+$`)
	notDigit   = regexp.MustCompile(`\D`)
	drafts     = regexp.MustCompile(`\((\d+)/(\d+)\)`)
)

// undoDisplay makes numbers of the cells that the page writes for people. Its counts are grouped as the
// browser's language has it, and its fractions always follow a point.
func undoDisplay(values map[string]gjson.Result) {
	for _, key := range []string{"cached", "prompt", "generated"} {
		if text := values[key].Str; localCount.MatchString(text) {
			values[key] = textValue(notDigit.ReplaceAllString(text, ""))
		}
	}
	for _, key := range []string{"prefill", "decode"} {
		values[key] = textValue(strings.TrimSuffix(strings.TrimSuffix(values[key].Str, "unknown"), " t/s"))
	}
	if m := drafts.FindStringSubmatch(values["drafted"].Str); m != nil {
		values["draft_acc_tokens"] = textValue(m[1])
		values["draft_tokens"] = textValue(m[2])
	}
}
