package measure

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// StreamOptions is how a request leaves usage out. Servers treat the ways differently.
type StreamOptions uint8

// The ways.
const (
	OptionsAbsent StreamOptions = iota
	OptionsNull
	// OptionsSilent is an object without include_usage, which vLLM 0.10 takes for true.
	OptionsSilent
	OptionsDecline
	// optionsKeep is for options that ask for usage, or that must not be touched.
	optionsKeep
)

func readStreamOptions(v gjson.Result) StreamOptions {
	switch asked := v.Get("include_usage"); {
	case v.Type == gjson.Null:
		return OptionsNull
	case !v.IsObject(), v.Get("continuous_usage_stats").Bool():
		// On vLLM include_usage would also switch on continuous_usage_stats.
		return optionsKeep
	case !asked.Exists():
		return OptionsSilent
	case asked.Type == gjson.Null, asked.Type == gjson.False:
		return OptionsDecline
	}
	return optionsKeep
}

// LacksUsage reports whether the request is a streamed chat or completion that could be made to
// ask for usage, and how it leaves that out. vLLM rejects the option on any other.
func (q *Request) LacksUsage() (StreamOptions, bool) {
	_, takesOptions := q.api.(interface{ takesStreamOptions() })
	return q.streamOptions, takesOptions && q.Stream && !q.compressed && q.streamOptions != optionsKeep
}

// SentUsage reports whether the reply had the usage that stream_options can ask for.
func (r *Reply) SentUsage() bool { return r.usage.sent }

// AskForUsage returns body with stream_options.include_usage set and every
// other byte as it was. It returns nil unless the request lacks usage.
func (q *Request) AskForUsage(body []byte) []byte {
	options, lacks := q.LacksUsage()
	if !lacks {
		return nil
	}
	if options == OptionsAbsent {
		end := bytes.LastIndexByte(body, '}')
		return slices.Concat(body[:end], []byte(`,"stream_options":{"include_usage":true}`), body[end:])
	}
	asked, err := sjson.SetBytes(body, "stream_options.include_usage", true)
	if err != nil {
		return nil
	}
	return asked
}

func (chat) takesStreamOptions() {}
