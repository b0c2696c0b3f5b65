package measure

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

const (
	// maxErrorBody is how much of an error's body is read.
	maxErrorBody = freeBytes
	// maxErrorMessage is how much of a message is searched. Servers state the cause first.
	maxErrorMessage = 512
)

// A Failure reads a reply whose status is an error, to learn only its kind.
type Failure struct {
	status   int
	encoding string
	body     []byte
}

// NewFailure starts to read a reply with a status of 300 or more.
func NewFailure(status int, header http.Header) *Failure {
	return &Failure{status: status, encoding: Encoding(header.Get("Content-Encoding"))}
}

// Write takes the next piece of the body, and reports whether it has seen enough.
func (f *Failure) Write(p []byte) (enough bool) {
	f.body = append(f.body, p[:min(len(p), maxErrorBody-len(f.body))]...)
	return len(f.body) == maxErrorBody
}

// Kind classifies what has come so far.
func (f *Failure) Kind() record.ErrorKind {
	body := f.body
	if plain, err := decompress(f.encoding, bytes.NewReader(body)); err == nil {
		defer plain.Close()
		body, _ = io.ReadAll(io.LimitReader(plain, maxErrorBody)) // the start of a broken body may do
	}
	return errorKind(f.status, string(body))
}

// errorKind classifies an error's body or event. status is 0 for an event.
func errorKind(status int, text string) record.ErrorKind {
	e := parseError(text)
	status = cmp.Or(status, e.status)
	labelled := func(labels ...string) bool {
		return slices.Contains(labels, e.code) || slices.Contains(labels, e.class)
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		labelled("authentication_error", "permission_error", "invalid_api_key"):
		return record.AuthFailed
	case status == http.StatusTooManyRequests, labelled("rate_limit_error", "rate_limit_exceeded", "overloaded_error"):
		return record.RateLimited
	case labelled("exceed_context_size_error", "context_length_exceeded"):
		return record.ContextOverflow
	case labelled("model_not_found"):
		return record.ModelMissing
	}
	words := ownWords(e.message)
	// A client's mistake can be quoted back to it, but neither fills a queue nor exhausts memory.
	serversFault := status < http.StatusBadRequest || status >= http.StatusInternalServerError
	switch {
	case saysContextOverflow.MatchString(words):
		return record.ContextOverflow
	case saysModelMissing.MatchString(words):
		return record.ModelMissing
	case serversFault && saysOutOfMemory.MatchString(words):
		return record.OutOfMemory
	case serversFault && saysQueueFull.MatchString(words):
		return record.RateLimited
	}
	return record.OtherError
}

// What the servers say, in lower case and less what they quote.
var (
	saysContextOverflow = anyOf(
		`maximum context length`,                        // vLLM, SGLang
		`longer than the maximum model length`,          // vLLM
		`exceeds the max_model_len`,                     // vLLM's Responses
		`cannot be greater than max_model_len`,          // vLLM, of the cap
		`is too large: \d+\. this model`,                // earlier vLLM, of the cap
		`(longer than|exceeds) the model's context len`, // SGLang
		`tokens\) exceeds the maximum allowed length`,   // SGLang's scheduler
		`prompt is too long`,                            // SGLang
		`this model supports at most \d+ completion`,    // SGLang, of the cap
		`exceeds the available context size`,            // llama.cpp
		`larger than the max context size`,              // llama.cpp's embeddings
		`context size has been exceeded`,                // llama.cpp's shared cache
		`(exceeds|longer than) the context length`,      // Ollama
		`loaded with context length of only`,            // LM Studio
	)
	saysModelMissing = anyOf(
		`\bmodel +(\S+ )?(does not exist|not found|is not found|is not loaded)`, // vLLM, Ollama, llama.cpp's router
		`adapter that has never been loaded`,                                    // SGLang
		`could not find (real modelid|suitable inference handler)`,              // llama-swap
		`no router for requested model`,                                         // llama-swap
	)
	saysOutOfMemory = anyOf(
		`out of memory|outofmemory`,                       // CUDA, PyTorch, SGLang's scheduler
		`requires more system memory`,                     // Ollama
		`cudamalloc failed|(unable|failed) to allocate\b`, // ggml
	)
	saysQueueFull = anyOf(
		`request queue is full`,             // SGLang
		`maximum pending requests exceeded`, // Ollama
	)

	// startOfEcho finds where a message goes on to repeat the request or the generated text.
	startOfEcho = anyOf(`\{`, `input_value`, `\b(input|prompt|content|got|received) ?[:=]`, `\bat pos \d`, `last read`)
	quotation   = anyOf(`"[^"]*("|$)`, "`[^`]*(`|$)", `\B'.*?('\B|$)`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?s)" + strings.Join(patterns, "|"))
}

// ownWords returns the start of a message without the text that it repeats, in which a
// prompt could speak of any error.
func ownWords(message string) string {
	words := strings.ToLower(message[:min(len(message), maxErrorMessage)])
	words = quotation.ReplaceAllString(words, "")
	if at := startOfEcho.FindStringIndex(words); at != nil {
		return words[:at[0]]
	}
	return words
}

// A serverError is the parts of an error that the servers' shapes have in common.
type serverError struct {
	message, class, code string
	status               int
}

func parseError(text string) serverError {
	e := serverError{message: text}
	// Ollama passes on its runner's whole error as the message.
	for range 2 {
		text = strings.TrimSpace(strings.TrimPrefix(e.message, "data:"))
		if !strings.HasPrefix(text, "{") {
			break
		}
		doc := gjson.Parse(text)
		for _, path := range [...]string{"error", "response.error", "meta_info.finish_reason", "detail"} {
			if inner := doc.Get(path); inner.IsObject() || inner.Str != "" {
				doc = inner
				break
			}
		}
		e = serverError{
			message: cmp.Or(doc.Str, messageOf(doc)),
			class:   doc.Get("type").Str,
			code:    doc.Get("code").Str,
			status:  int(count(doc.Get("code")).Or(count(doc.Get("status_code"))).V),
		}
	}
	return e
}

// messageOf also reads a message whose end lies beyond maxErrorBody.
func messageOf(doc gjson.Result) string {
	return cmp.Or(doc.Get("message").Str, gjson.Get(doc.Raw+` "}`, "message").Str)
}
