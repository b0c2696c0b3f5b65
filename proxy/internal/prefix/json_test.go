package prefix

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzTextAsEncodingJSONReadsIt(f *testing.F) {
	spelling := strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
	f.Add(`"a\b\f\n\r\t\/\\\"]\u00e9 and more than eight plain bytes \ud83d\ude00\ud83d\u0041\\"`)
	f.Add(`" \n\t an answer that ends in \\n\r\n "`)
	f.Add(`"\u\u\u\u\u\n"`)
	f.Add(`"\\u0041 is no escape, \\\u0041 is, and so are \u000a, \u0022 and \u005cu0041; ]u\\]u\\\/"`)
	f.Fuzz(func(t *testing.T, raw string) {
		parsed := new(document).parse([]byte(raw))
		text := parsed.appendText(nil)
		spelled := parsed.appendSpelled(nil)
		var want string
		if !utf8.ValidString(raw) || json.Unmarshal([]byte(raw), &want) != nil {
			return
		}
		if string(text) != want {
			t.Errorf("got %q, want %q", text, want)
		}
		if string(spelled) != spelling.Replace(want) {
			t.Errorf("%q is spelled %q", want, spelled)
		}
		if got := trimSpelledSpace(spelled); string(got) != spelling.Replace(strings.TrimSpace(want)) {
			t.Errorf("%q is trimmed to %q", want, got)
		}
	})
}
