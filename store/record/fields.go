package record

import (
	"encoding/json"
	"time"
)

// A Field is a named pointer into a record. Exactly one pointer is set.
//
// A record's list of fields is the one definition of its SQLite columns and of
// its keys in every export format.
type Field struct {
	Name string
	Text *string
	Int  *Opt[int64]
	Real *Opt[float64]
	Bool *Opt[bool]
	Time *time.Time
}

// Fields returns pointers to all of r's fields, in export order.
func (r *Request) Fields() []Field {
	return []Field{
		{Name: "id", Text: &r.ID},
		{Name: "started_at", Time: &r.StartedAt},
		{Name: "upstream", Text: &r.Upstream},
		{Name: "model", Text: &r.Model},
		{Name: "served_model", Text: &r.ServedModel},
		{Name: "client", Text: &r.Client},
		{Name: "user_agent", Text: &r.UserAgent},
		{Name: "address", Text: &r.Address},
		{Name: "key_hash", Text: &r.KeyHash},
		{Name: "preset", Text: &r.Preset},
		{Name: "purpose", Text: &r.Purpose},
		{Name: "api", Text: (*string)(&r.API)},
		{Name: "stream", Bool: &r.Stream},
		{Name: "status", Int: &r.Status},
		{Name: "outcome", Text: (*string)(&r.Outcome)},
		{Name: "latency_ms", Real: &r.LatencyMS},
		{Name: "ttft_ms", Real: &r.TTFTMS},
		{Name: "first_answer_ms", Real: &r.FirstAnswerMS},
		{Name: "last_token_ms", Real: &r.LastTokenMS},
		{Name: "prompt_tokens", Int: &r.PromptTokens},
		{Name: "cached_tokens", Int: &r.CachedTokens},
		{Name: "completion_tokens", Int: &r.CompletionTokens},
		{Name: "completion_source", Text: (*string)(&r.CompletionSource)},
		{Name: "reasoning_tokens", Int: &r.ReasoningTokens},
		{Name: "reasoning_source", Text: (*string)(&r.ReasoningSource)},
		{Name: "reasoning_chars", Int: &r.ReasoningChars},
		{Name: "answer_chars", Int: &r.AnswerChars},
		{Name: "text_chunks", Int: &r.TextChunks},
		{Name: "max_tokens", Int: &r.MaxTokens},
		{Name: "cap_state", Text: (*string)(&r.CapState)},
		{Name: "finish_reason", Text: &r.FinishReason},
		{Name: "truncated", Bool: &r.Truncated},
		{Name: "truncated_by", Text: (*string)(&r.TruncatedBy)},
		{Name: "answered", Bool: &r.Answered},
		{Name: "concurrency", Int: &r.Concurrency},
		{Name: "mean_concurrency", Real: &r.MeanConcurrency},
		{Name: "thinking", Text: &r.Thinking},
		{Name: "system_prompt", Text: &r.SystemPrompt},
		{Name: "choices", Int: &r.Choices},
		{Name: "temperature", Real: &r.Temperature},
		{Name: "top_p", Real: &r.TopP},
		{Name: "draft_tokens", Int: &r.DraftTokens},
		{Name: "accepted_draft_tokens", Int: &r.AcceptedDraftTokens},
		{Name: "server_queue_ms", Real: &r.ServerQueueMS},
		{Name: "server_prefill_ms", Real: &r.ServerPrefillMS},
		{Name: "server_decode_ms", Real: &r.ServerDecodeMS},
		{Name: "runtime", Text: (*string)(&r.Runtime)},
		{Name: "fingerprint", Text: &r.Fingerprint},
		{Name: "context_window", Int: &r.ContextWindow},
		{Name: "usage_injected", Bool: &r.UsageInjected},
		{Name: "unmeasured", Text: &r.Unmeasured},
		{Name: "forwarded_ms", Real: &r.ForwardedMS},
		{Name: "server_load_ms", Real: &r.ServerLoadMS},
		{Name: "error_kind", Text: (*string)(&r.ErrorKind)},
		{Name: "user", Text: &r.User},
		{Name: "conversation", Text: &r.Conversation},
		{Name: "turn", Int: &r.Turn},
		{Name: "repeated_share", Real: &r.RepeatedShare},
		{Name: "prefix_break", Text: (*string)(&r.PrefixBreak)},
		{Name: "prefix_break_at", Int: &r.PrefixBreakAt},
	}
}

// TimeLayout is RFC 3339 with a fixed number of fractions, so that exported
// times sort as text.
const TimeLayout = "2006-01-02T15:04:05.000000Z07:00"

// MarshalJSON writes the field's value, or null.
func (f Field) MarshalJSON() ([]byte, error) {
	switch {
	case f.Int != nil:
		return f.Int.MarshalJSON()
	case f.Real != nil:
		return f.Real.MarshalJSON()
	case f.Bool != nil:
		return f.Bool.MarshalJSON()
	case f.Time != nil:
		return json.Marshal(f.Time.UTC().Format(TimeLayout))
	case *f.Text == "":
		return []byte("null"), nil
	}
	return json.Marshal(*f.Text)
}

// MarshalJSON writes r as one line of `tacho export`.
func (r *Request) MarshalJSON() ([]byte, error) { return marshal(r.Fields()) }

func marshal(fields []Field) ([]byte, error) {
	out := append(make([]byte, 0, 32*len(fields)), '{')
	for _, f := range fields {
		value, err := f.MarshalJSON()
		if err != nil {
			return nil, err
		}
		out = append(append(out, `"`+f.Name+`":`...), value...)
		out = append(out, ',')
	}
	out[len(out)-1] = '}'
	return out, nil
}
