package exchange

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tacho/report/period"
	"tacho/store/record"
)

func readAll(in *Reader, text string) (all []record.Request, _ error) {
	in.ParseTime = period.ParseTime
	in.Hash = func(secret string) string { return fmt.Sprintf("%016x", len(secret)) }
	err := in.Read(strings.NewReader(text), func(r *record.Request) { all = append(all, *r) })
	return all, err
}

func mustRead(t *testing.T, in *Reader, text string) []record.Request {
	t.Helper()
	all, err := readAll(in, text)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func written(t *testing.T, format string, all []record.Request) string {
	t.Helper()
	var out strings.Builder
	w := New(format, &out)
	for i := range all {
		if err := w.Write(&all[i]); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Write([]byte(text))
	w.Close()
	return out.String()
}

// awkwardRequests have every key, and the texts that a format could take for something else.
func awkwardRequests() []record.Request {
	texts := []string{
		"", "plain", "=1+1", "'=1+1", "''@x", "'quoted", " @x", " padded ", "-", "NULL", "null", "a,b;c", `"`,
		"two\nlines", "two\r\nlines", "\r", "\ttab", "猫", "007", "TRUE", "1,234",
	}
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]record.Request, 200)
	for i := range all {
		r := &all[i]
		for _, f := range r.Fields() {
			switch {
			case random.IntN(4) == 0:
			case f.Int != nil:
				*f.Int = record.Some(1 + random.Int64N(record.MaxCount))
			case f.Real != nil:
				*f.Real = record.Some([]float64{0, 1e-7, 0.123, 1, random.Float64()}[random.IntN(5)])
			case f.Bool != nil:
				*f.Bool = record.Some(random.IntN(2) == 0)
			}
		}
		for _, text := range []*string{&r.Model, &r.Client, &r.User, &r.Preset, &r.FinishReason, &r.Unmeasured} {
			*text = texts[random.IntN(len(texts))]
		}
		r.ID = fmt.Sprint(i)
		r.StartedAt = time.UnixMicro(1772445600_000000 + random.Int64N(1e12)).UTC()
		r.LatencyMS = record.Some(float64(random.IntN(1e6)) / 1000)
		r.ReasoningTokens.V = min(r.ReasoningTokens.V, r.CompletionTokens.V)
		r.TruncatedBy = record.ByUnknown
		if i%10 == 0 {
			r.SetUntimed()
		}
	}
	return all
}

func TestEveryFormatGivesBackWhatWasExported(t *testing.T) {
	want := awkwardRequests()
	lines := strings.Split(strings.TrimSpace(written(t, "jsonl", want)), "\n")
	files := map[string]string{"array": "[\n" + strings.Join(lines, ",\n") + "\n]\n"}
	for _, format := range Formats() {
		files[format] = written(t, format, want)
		if got := mustRead(t, &Reader{}, written(t, format, nil)); len(got) > 0 {
			t.Errorf("an empty %s gives %v", format, got)
		}
	}
	for name, file := range files {
		for _, text := range []string{file, gzipped(file)} {
			if diff := cmp.Diff(want, mustRead(t, &Reader{}, text)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
	if !strings.Contains(lines[0], `"latency_ms":null`) {
		t.Errorf("a request without timings is exported as %s", lines[0])
	}
}

func TestAFileThatIsCutShortIsRefused(t *testing.T) {
	all := awkwardRequests()
	array := "[" + strings.ReplaceAll(strings.TrimSpace(written(t, "jsonl", all)), "\n", ",")
	packed := gzipped(written(t, "csv", all))
	columns := written(t, "parquet", all)
	for text, cause := range map[string]string{
		array:                    "item 201: the file ends in the middle",
		packed[:len(packed)-4]:   "gzip is damaged",
		columns[:len(columns)/2]: "Parquet is damaged",
	} {
		if _, err := readAll(&Reader{}, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAWrongFormatNamesTheRightOne(t *testing.T) {
	all := awkwardRequests()[:1]
	for _, c := range []struct{ name, format, text, want string }{
		{name: "a.jsonl", text: written(t, "csv", all), want: "try --format csv"},
		{name: "a.CSV.gz", text: gzipped(written(t, "parquet", all)), want: "try --format parquet"},
		{format: "csv", text: written(t, "jsonl", all), want: "try --format jsonl"},
		{format: "litellm", text: written(t, "jsonl", all), want: "leave out --format"},
		{format: "litellm", text: swapPage, want: "try --format llama-swap"},
		{name: "a.xlsx", text: "PK\x03\x04", want: "save the sheet as CSV"},
	} {
		_, err := readAll(&Reader{Name: c.name, Format: c.format}, c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s%s gives %v, want %q", c.name, c.format, err, c.want)
		}
	}
	mustRead(t, &Reader{Name: "always-read.csv"}, written(t, "jsonl", all))
}

// endless repeats its text, so a reader that holds all of its input never returns.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestARowPastTheLimitIsRefused(t *testing.T) {
	for _, start := range []string{`[{"id":"`, "started_at,latency_ms\n\"", `{"id":"`} {
		in := Reader{ParseTime: period.ParseTime}
		input := io.MultiReader(strings.NewReader(start), &endless{text: strings.Repeat("x", 1<<16)})
		err := in.Read(input, func(*record.Request) {})
		if err == nil || !strings.Contains(err.Error(), "over 32 MiB") {
			t.Errorf("%q gives %v", start, err)
		}
	}
}

func TestAnArrayIsReadAsItComes(t *testing.T) {
	const item = `{"id":"a","started_at":"2026-03-03T10:00:00Z","latency_ms":1},`
	for _, start := range []string{"[", `{"total":9,"data":[`} {
		items := &io.LimitedReader{R: &endless{text: item}, N: 1 << 40}
		in := Reader{ParseTime: period.ParseTime}
		err := in.Read(io.MultiReader(strings.NewReader(start), items), func(*record.Request) { items.N = 0 })
		if err == nil || in.Notes.Rows == 0 {
			t.Errorf("%q gives %d rows and %v", start, in.Notes.Rows, err)
		}
	}
}
