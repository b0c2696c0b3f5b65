package measure

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestARequestIsReadableIfEncodingJSONTakesIt(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, value := range []string{
		`"a\n\u00e9"`, "\"a\nb\"", `"\x"`, `"\u12"`, "\"\xff\"", `01`, `-`, `1.`, `1e5`, `NaN`, `tru`, `[1,]`, `{"a"}`,
		`"\ud800"`, `-0`, `1e`, `.5`, `+1`, `[1 2]`, `{"a":1,}`, "\"\x7f\"", "\v1", `nullx`, `1e99999`,
		`1} {"b":2`, nested(9_999), nested(10_000), nested(100_000), `"` + strings.Repeat("{", 20_000) + `"`,
	} {
		body := []byte(`{"a":` + value + `}`)
		if got := ReadRequest(chat{}, body, nil).readable; got != json.Valid(body) {
			t.Errorf("%.40s: %v", body, got)
		}
	}
}
