package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// completions is OpenAI's /v1/completions. Its replies are chat's, with "text"
// in place of a message.
type completions struct{ chat }

func (completions) name() record.API { return record.Completions }

func (a completions) field(q *Request, key string, v gjson.Result) {
	if key != "prompt" {
		a.chat.field(q, key, v)
		return
	}
	// A list of prompts gets n choices for each; a list of numbers is one
	// prompt, already tokenized.
	if v.IsArray() && v.Get("0").Type != gjson.Number {
		q.prompts = v.Get("#").Int()
	}
}
