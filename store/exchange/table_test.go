package exchange

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"tacho/store/record"
)

// expect holds some keys of each request against a JSON object.
func expect(t *testing.T, got []record.Request, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%d requests, want %d: %+v", len(got), len(want), got)
	}
	for i := range want {
		line := written(t, "jsonl", got[i:i+1])
		if !json.Valid([]byte(want[i])) || strings.Contains(line, "SECRET") {
			t.Fatalf("request %d is %s, want %s", i, line, want[i])
		}
		for key, value := range gjson.Parse(want[i]).Map() {
			if has := gjson.Get(line, key); has.Raw != value.Raw {
				t.Errorf("request %d has the %s %s, want %s", i, key, has.Raw, value.Raw)
			}
		}
	}
}

func withColumns(t *testing.T, columns ...string) *Reader {
	in := &Reader{Name: "log.csv"}
	for _, text := range columns {
		c, err := ParseColumn(text)
		if err != nil {
			t.Fatal(err)
		}
		in.Columns = append(in.Columns, c)
	}
	return in
}

func TestASavedTableGivesTheSameRows(t *testing.T) {
	const head = "started_at,latency_ms,prompt_tokens,stream,model\n"
	const clean = head + "2026-03-04T10:00:00Z,1.234,12000,true,é\n2026-03-25T14:00:00Z,2345.5,,false,b\n"
	want := mustRead(t, &Reader{}, clean)
	expect(t, want, `{"latency_ms":1.234,"prompt_tokens":12000,"stream":true}`, `{"prompt_tokens":null,"model":"b"}`)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	semicolons := strings.ReplaceAll(head, ",", ";")
	for name, text := range map[string]string{
		"BOM":          "\uFEFF" + clean,
		"UTF-16":       utf16,
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"tabs":         strings.ReplaceAll(clean, ",", "\t"),
		"sep=":         "sep=|\n" + strings.ReplaceAll(clean, ",", "|"),
		"padding":      strings.ReplaceAll(clean, ",", " , "),
		"empty rows":   strings.ReplaceAll(clean, "\n", "\n\n,,,,\n"),
		"empty column": strings.ReplaceAll(clean, "\n", ",\n"),
		"title":        "[Requests], \"March\n,,,,\n" + clean,
		"joined":       strings.Replace(clean, "é\n", "é\n\uFEFF"+head, 1),
		"other case":   strings.NewReplacer("started_at", "Started At", "true", "TRUE", ",,", ",N/A,").Replace(clean),
		"German":       semicolons + "04.03.2026 10:00;1,234;12.000;WAHR;é\n25.03.2026 14:00;2.345,5;;FALSCH;b\n",
		"French":       semicolons + "04/03/2026 10:00;1,234;12\u202f000;VRAI;é\n25/03/2026 14:00;2 345,5;;FAUX;b\n",
		"American":     head + "3/4/2026 10:00 AM,1.234,\"12,000\",1,é\n3/25/2026 2:00 PM,\"2,345.50\",,0,b",
	} {
		got, err := readAll(&Reader{Zone: time.UTC}, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestWhatATableLeavesOpenIsAskedFor(t *testing.T) {
	const head, at = "id;started_at;latency_ms\n", "2026-03-04T10:00:00Z"
	for text, cause := range map[string]string{
		head + "a;03/04/2026 10:00Z;1":                       "could be day first or month first; add --dates",
		head + "a;3/25/26 10:00Z;1":                          "--dates",
		head + "a;25/03/2026 10:00Z;1\nb;03/26/2026 1:00Z;1": "line 3: started_at \"03/26/2026 1:00Z\" is month-first",
		head + "a;2026-03-04 10:00;1":                        "--zone",
		head + "a;46085,5;1":                                 "format the column as dates",
		head + "a;2026;1":                                    "--start",
		head + "a;1,77E+09;1":                                "lost digits",
		head + "a;" + at + ";1,234":                          "--decimal",
		head + "a;" + at + ";1,5\nb;" + at + ";1.5":          "line 3: latency_ms \"1.5\" has the decimal mark",
		head + "1,2E+15;" + at + ";1":                        "--column id=",
		head + "a;" + at + ";":                               "latency_ms is missing",
		head + "a;" + at + ";1\nTotal;1":                     "line 3: it has 2 cells",
		head + "a;" + at + ";\"1\n\n":                        "line 2: extraneous or missing \"",
		head + "\xe9;" + at + ";1":                           "UTF-8",
		head + "a;my SECRET prompt;1":                        "(a text of 16 bytes) is not a time",
		head + "a;" + at + ";my SECRET prompt":               "(a text of 16 bytes) is not a number",
		"id,started_at,latency_ms,ID\n":                      "two columns",
		"When,Duration (s),$(x)\n2026-03-04 10:00,1.5,a": `Its columns are "When", "Duration (s)", "$(x)". ` +
			"Say which is which, after checking this guess: `tacho import - --column started_at=When --zone UTC " +
			`--column 'latency_ms=Duration (s):s'`,
	} {
		if _, err := readAll(&Reader{}, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", text, err, cause)
		}
	}
	in := &Reader{Dates: MonthFirst, Decimal: DecimalComma, Zone: time.FixedZone("", 3600)}
	expect(t, mustRead(t, in, head+"a;3/4/26 10:00;1,234"),
		`{"started_at":"2026-03-04T09:00:00.000000Z","latency_ms":1.234}`)
}

func TestNamedColumns(t *testing.T) {
	const log = "ID,Done,Took (s),Code,Why,User,Key,Prompt\n" +
		"1,2026-03-04T10:00:02Z,1.5,200,length,SECRET@example.com,Bearer SECRET,SECRET\n" +
		"2,2026-03-04T10:00:03Z,20ms,429,,,,SECRET\n"
	in := withColumns(t, "ended_at=done", "latency_ms=Took (s):s", "status=Code", "finish_reason=Why", "key_hash=Key")
	in.Constants = []Constant{{Key: "model", Value: "m"}, {Key: "context_window", Value: "4096"}}
	expect(t, mustRead(t, in, log),
		`{"id":null,"started_at":"2026-03-04T10:00:00.500000Z","latency_ms":1500,"outcome":"ok","truncated":true,
			"user":"hash:0000000000000017","key_hash":"0000000000000006","model":"m","context_window":4096}`,
		`{"latency_ms":20,"outcome":"rejected","truncated":null,"user":null}`)

	for cause, in := range map[string]*Reader{
		`no column "End"`: withColumns(t, "ended_at=End"),
		"give its unit":   withColumns(t, "ended_at=Done", "latency_ms=Took (s)"),
		"needs latency":   withColumns(t, "started_at=Done"),
	} {
		if _, err := readAll(in, log); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestATraceWithoutTimingsIsAWorkload(t *testing.T) {
	const trace = `{"t":1500,"in":70,"out":9,"blocks":[1]}`
	in := withColumns(t, "started_at=t:ms", "prompt_tokens=in", "completion_tokens=out")
	if _, err := readAll(in, trace); err == nil || !strings.Contains(err.Error(), "--start") {
		t.Errorf("without a start: %v", err)
	}
	in.Start = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	got := mustRead(t, in, trace)
	expect(t, got, `{"started_at":"2026-03-02T00:00:01.500000Z","latency_ms":null,"outcome":null,"prompt_tokens":70}`)
	if !got[0].Untimed() || got[0].Counts() {
		t.Errorf("%+v counts as traffic", got[0])
	}
}
