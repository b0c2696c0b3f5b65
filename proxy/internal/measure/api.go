// Package measure reads requests and replies as they pass, and turns them into
// records. It does no I/O and never sees a clock: the caller says when each
// piece arrived.
//
// A reply that it cannot read is no error. The record says what is unknown.
package measure

import (
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// An API reads one family of requests and replies. Each has a file of its own
// and a line in [Recognise].
type API interface {
	name() record.API
	// field reads one top-level field of a request.
	field(q *Request, key string, value gjson.Result)
	// event reads one event of a stream, or the whole of an unstreamed reply.
	event(r *Reply, doc gjson.Result)
}

// Recognise returns the API that serves path, or nil. Only the end of the path
// counts, so that a router's prefix does not hide it.
func Recognise(path string, runtime record.Runtime) API {
	path = strings.TrimRight(path, "/")
	ends := func(suffix string) bool { return strings.HasSuffix(path, suffix) }
	switch {
	case ends("/chat/completions"):
		return chat{}
	case ends("/completion"), ends("/infill"),
		runtime == record.LlamaCpp && ends("/completions") && !ends("/v1/completions"):
		return llamaCpp{}
	case ends("/completions"):
		return completions{}
	case ends("/responses"):
		return responses{}
	case ends("/v1/messages"), path == "/messages": // a thread's /messages generates nothing
		return messages{}
	case ends("/api/chat"):
		return ollama{api: record.OllamaChat}
	case ends("/api/generate"):
		return ollama{api: record.OllamaGenerate}
	case ends("/embeddings"), ends("/embedding"), ends("/api/embed"):
		return embeddings{}
	case ends("/rerank"), ends("/reranking"):
		return scoring{api: record.Rerank}
	case ends("/score"):
		return scoring{api: record.Score}
	case ends("/generate") && (runtime == record.SGLang || runtime == ""):
		// Other servers have this path too; see [Request.Foreign].
		return sglang{}
	}
	return nil
}

// count reads a token count. gjson would coerce strings and wrap huge values.
func count(v gjson.Result) record.Opt[int64] {
	if v.Type != gjson.Number || v.Num < 0 || v.Num > record.MaxCount {
		return record.Opt[int64]{}
	}
	return record.Some(int64(v.Num))
}

// decimal reads a duration or a sampling setting.
func decimal(v gjson.Result) record.Opt[float64] {
	if v.Type == gjson.Number && v.Num >= 0 && v.Num <= 1e15 {
		return record.Some(v.Num)
	}
	return record.Opt[float64]{}
}

// each visits an object's fields in one pass. Unlike gjson's Get it lets the
// last of two equal keys win, as the servers' own parsers do.
func each(object gjson.Result, visit func(key string, value gjson.Result)) {
	if !object.IsObject() {
		return
	}
	object.ForEach(func(k, v gjson.Result) bool {
		visit(k.Str, v)
		return true
	})
}

// items visits an array's elements.
func items(array gjson.Result, visit func(gjson.Result)) {
	if !array.IsArray() {
		return
	}
	array.ForEach(func(_, v gjson.Result) bool {
		visit(v)
		return true
	})
}
