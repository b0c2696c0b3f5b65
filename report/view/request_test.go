package view

import (
	"strings"
	"testing"

	"tacho/store/record"
)

func TestARequestShowsItsWaitsAndItsError(t *testing.T) {
	known := &record.Request{
		ForwardedMS:  record.Some(12.0),
		ServerLoadMS: record.Some(41_000.0),
		ErrorKind:    record.OutOfMemory,
	}
	for r, want := range map[*record.Request]bool{known: true, {}: false} {
		var page strings.Builder
		if err := TextOf(&page, Request(r), false); err != nil {
			t.Fatal(err)
		}
		for _, words := range []string{"forwarded after", "loading the model", "out of memory", "error_kind"} {
			if strings.Contains(page.String(), words) != want {
				t.Errorf("%q shown is not %t:\n%s", words, want, &page)
			}
		}
	}
}
