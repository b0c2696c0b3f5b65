package measure

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// sglang is SGLang's own /generate.
type sglang struct{}

func (sglang) name() record.API { return record.SGLangGenerate }

func (sglang) field(q *Request, key string, v gjson.Result) {
	switch key {
	case "text", "input_ids":
		if v.Type != gjson.Null {
			q.foreign = false
			q.readPrompts(v)
		}
	case "input_embeds":
		q.foreign = false
	case "sampling_params":
		readSamplingParams(q, v)
	}
}

// readSamplingParams reads one set of settings, or a list with one for each prompt.
func readSamplingParams(q *Request, v gjson.Result) {
	for i, params := range v.Array() {
		limit := params.Get("max_new_tokens")
		if i > 0 {
			if count(limit) != q.limit {
				q.limit = record.Opt[int64]{}
				q.limitOdd = true
			}
			continue
		}
		q.setLimit(1, limit)
		q.choices = max(count(params.Get("n")).V, 1)
		q.temperature = decimal(params.Get("temperature"))
		q.topP = decimal(params.Get("top_p"))
	}
}

func (sglang) event(r *Reply, doc gjson.Result) {
	// Unstreamed choices come as a list, in order.
	for position, result := range doc.Array() {
		index := int64(position)
		var text string
		var ids, meta gjson.Result
		each(result, func(key string, v gjson.Result) {
			switch key {
			case "index":
				index = count(v).V
			case "text":
				text = v.Str
			case "output_ids":
				ids = v
			case "meta_info":
				meta = v
			case "error":
				r.failIf(v.Type != gjson.Null)
			}
		})
		if !meta.IsObject() {
			continue
		}
		c := r.choice(index)
		reason := readMetaInfo(r, c, meta)
		c.content(c.running.added(text, ids, c.reported.V))
		// A server without a tokenizer answers in ids alone.
		c.textless = c.reported.V > 0 && !result.Get("text").Exists()
		c.finish(reason)
	}
}

// readMetaInfo reads one choice's running counts, and returns its finish reason.
func readMetaInfo(r *Reply, c *choice, meta gjson.Result) (reason string) {
	u := &r.usage
	each(meta, func(key string, v gjson.Result) {
		switch key {
		case "finish_reason":
			reason = v.Get("type").Str
		case "prompt_tokens":
			c.prompt = count(v)
			u.prompt = c.prompt
		case "cached_tokens":
			c.cached = count(v)
			u.cached = c.cached
		case "completion_tokens":
			c.reported = count(v)
			u.perChoice = u.perChoice || c.reported.Known
		case "reasoning_tokens":
			u.reasoning = record.Some(u.reasoning.V + count(v).V - c.reportedThought)
			c.reportedThought = count(v).V
		case "queue_time":
			if seconds := decimal(v); seconds.Known && seconds.V < record.MaxLatency.Seconds() {
				u.queueMS = record.Millis(time.Duration(seconds.V * float64(time.Second)))
			}
		case "spec_num_proposed_drafts":
			u.draft = count(v)
		case "spec_num_correct_drafts":
			u.acceptedDraft = count(v)
		}
	})
	return reason
}

// A runningText finds what is new in each event of a choice. SGLang repeats all the text
// so far, unless it runs with --incremental-streaming-output, and no field says which.
type runningText struct {
	length int
	start  string // enough of the text to know it again
	// repeats counts the events that went on from the text before them.
	repeats     int
	incremental bool
}

const (
	runningStart = 64
	// sureRepeats is more than pieces such as "a", "ab", "abc" would give by chance.
	sureRepeats = 3
)

// added returns the new part of text. ids came with it, and generated is the count so far.
func (t *runningText) added(text string, ids gjson.Result, generated int64) string {
	if t.incremental || text == "" {
		return text
	}
	if t.length > 0 && t.repeats < sureRepeats {
		sent := ids.Get("#").Int()
		switch {
		case sent > 0 && sent == generated:
			t.repeats = sureRepeats
		case len(text) > t.length && strings.HasPrefix(text, t.start):
			t.repeats++
		case sent > 0 || !strings.HasPrefix(t.start, text[:min(len(text), runningStart)]):
			t.incremental = true
			return text
		}
	}
	// Trimming a stop string can make the last text shorter.
	added := text[min(t.length, len(text)):]
	t.length = max(t.length, len(text))
	if t.repeats < sureRepeats {
		t.start = strings.Clone(text[:min(len(text), runningStart)])
	}
	return added
}
