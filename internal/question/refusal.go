package question

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tacho/report"
)

// A Refusal is an error that lies in the question, and not in the records.
type Refusal struct{ error }

// Unwrap returns the cause.
func (r Refusal) Unwrap() error { return r.error }

func refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// option spells a name as a flag does or, without a prefix, as a query string does.
func option(prefix, name string) string {
	if prefix == "" {
		return strings.ReplaceAll(name, "-", "_")
	}
	return prefix + name
}

// asRefusal blames the question, where it is at fault.
func asRefusal(err error, prefix string) error {
	switch {
	case errors.Is(err, report.ErrAmbiguous):
		return refusef("%s%w", prefix, err)
	case errors.Is(err, report.ErrNoMoment):
		return refusef("%w; give one with %sat or %[2]snote, or widen the period with %[2]ssince", err, prefix)
	case errors.Is(err, report.ErrTooMuch):
		return Refusal{err}
	}
	return err
}

// refuseUnmatched lists the names that there are, if a filter matches none of them.
func refuseUnmatched(ctx context.Context, source report.Source, opts report.Options, verb string) error {
	if opts.Client+opts.User+opts.Model+opts.Upstream == "" {
		return nil
	}
	opts.Unfitted = true
	r, err := report.Build(ctx, source, opts)
	if err != nil {
		return err
	}
	for _, gap := range r.NotMeasured {
		if gap.Kind == "filter" {
			return refusef("cannot %s %s", verb, strings.Replace(gap.Message, "Anything", "anything", 1))
		}
	}
	return nil
}
