// Package querystring writes a [record.Query] as a URL's parameters and reads it back,
// so that a finding's link lists the very requests that it counted.
package querystring

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tacho/store/record"
)

// Keys are the parameters that say which requests, besides the period's.
func Keys() []string {
	return []string{
		"upstream", "client", "user", "model", "preset", "show", "error_kind", "purpose", "min_tokens", "window",
		"combination", "during", "conversation",
	}
}

const production = "production"

// Encode writes q, with its span. Its preset goes by the id that the report of that
// span and filter gives it.
func Encode(q *record.Query, presetID string) url.Values {
	values := url.Values{}
	set := func(key, value string, holds bool) {
		if holds && value != "" {
			values.Set(key, value)
		}
	}
	set("from", q.Span.From.UTC().Format(time.RFC3339Nano), true)
	set("to", q.Span.To.UTC().Format(time.RFC3339Nano), true)
	set("upstream", q.Upstream, true)
	set("client", q.Client, true)
	set("user", q.User, true)
	set("conversation", q.Conversation, true)
	set("model", q.Model, true)
	set("error_kind", string(q.Error), true)
	set("preset", presetID, q.Preset != nil)
	set("show", string(q.Show), true)
	set("purpose", production, q.Production)
	set("min_tokens", strconv.FormatInt(q.MinTokens, 10), q.MinTokens > 0)
	set("window", strconv.FormatInt(q.Window, 10), q.Window > 0)
	if c := q.Combination; c != nil {
		parts := []string{url.PathEscape(c.Model), url.PathEscape(c.SystemPrompt), url.PathEscape(c.Thinking)}
		values.Set("combination", strings.Join(parts, "/"))
	}
	if q.During != nil {
		values.Set("during", encodeStretches(*q.During))
	}
	return values
}

// Decode reads all but the span and the preset, which take a clock and a report.
// Its error names the parameter.
func Decode(values url.Values) (record.Query, error) {
	q := record.Query{
		Upstream:     values.Get("upstream"),
		Client:       values.Get("client"),
		User:         values.Get("user"),
		Conversation: values.Get("conversation"),
		Model:        values.Get("model"),
		Error:        record.ErrorKind(values.Get("error_kind")),
		Show:         record.Selection(values.Get("show")),
		Production:   values.Get("purpose") == production,
	}
	if q.Show != "" && !slices.Contains(record.Selections(), q.Show) {
		allowed := strings.ReplaceAll(strings.Trim(fmt.Sprint(record.Selections()), "[]"), " ", ", ")
		return q, fmt.Errorf("show: %q is not one of %s", q.Show, allowed)
	}
	if purpose := values.Get("purpose"); purpose != "" && !q.Production {
		return q, fmt.Errorf("purpose: %q is not %s, which leaves out tests", purpose, production)
	}
	var err error
	if q.MinTokens, err = tokens(values, "min_tokens"); err != nil {
		return q, err
	}
	if q.Window, err = tokens(values, "window"); err != nil {
		return q, err
	}
	if text := values.Get("during"); text != "" {
		if q.During, err = decodeStretches(text); err != nil {
			return q, err
		}
	}
	if text := values.Get("combination"); text != "" {
		q.Combination, err = combination(text)
	}
	return q, err
}

func tokens(values url.Values, key string) (int64, error) {
	text := values.Get(key)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s: %q is not a number of tokens", key, text)
	}
	return n, nil
}

func combination(text string) (*record.Combination, error) {
	malformed := fmt.Errorf("combination: %q is not a model, a system prompt's hash and a thinking setting, "+
		"parted by slashes", text)
	parts := strings.Split(text, "/")
	if len(parts) != 3 {
		return nil, malformed
	}
	for i, part := range parts {
		var err error
		if parts[i], err = url.PathUnescape(part); err != nil {
			return nil, malformed
		}
	}
	return &record.Combination{Model: parts[0], SystemPrompt: parts[1], Thinking: parts[2]}, nil
}
