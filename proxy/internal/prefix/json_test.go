package prefix

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzTextAsEncodingJSONReadsIt(f *testing.F) {
	f.Add(`"a\b\f\n\r\t\/\\\"]\u00e9 and more than eight plain bytes \ud83d\ude00\ud83d\u0041\\"`)
	f.Add(`"\u\u\u\u\u\n"`)
	f.Fuzz(func(t *testing.T, raw string) {
		got := new(document).parse([]byte(raw)).appendText(nil)
		var want string
		if utf8.ValidString(raw) && json.Unmarshal([]byte(raw), &want) == nil && string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
