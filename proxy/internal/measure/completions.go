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
	if key == "prompt" {
		q.readPrompts(v)
		return
	}
	a.chat.field(q, key, v)
}
