package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
)

// userCanaries sends one request for each place in which a gateway or a body names a person,
// and returns the names in order.
func userCanaries(t *testing.T, base string) (names []string) {
	t.Helper()
	next := func() string {
		names = append(names, fmt.Sprintf("CANARY%d@example.com", len(names)))
		return names[len(names)-1]
	}
	for _, field := range []string{`"user":%q`, `"safety_identifier":%q`, `"metadata":{"user_id":%q}`} {
		post(t, base+chatPath, script("say 2", fmt.Sprintf(field, next())))
	}
	for _, header := range []string{
		"Remote-User",
		"X-OpenWebUI-User-Email",
		"X-OpenWebUI-User-Id",
		"X-OpenWebUI-User-Name",
		"x-litellm-user_api_key_end_user_id",
		"x-litellm-user_api_key_user_email",
	} {
		post(t, base+chatPath, script("say 2", ""), header, next())
	}
	return names
}

func TestUsersAreKeptNowhereByDefault(t *testing.T) {
	u := newUser(t)
	spans := make(chan []byte, 100)
	collector := host(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		spans <- must(io.ReadAll(r.Body))
	}))
	u.env = append(u.env, "TACHO_USER_HEADER=remote-user", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	names := userCanaries(t, s.base)
	eventually(t, "all are recorded", func() bool { return len(u.records()) == len(names) })

	records := u.records()
	for i, name := range names {
		found := u.records("--user", name)
		if len(found) != 1 || found[0].Raw != records[i].Raw || !strings.HasPrefix(found[0].Get("user").Str, "hash:") {
			t.Errorf("%s finds %v, want %s with a hash", name, found, records[i])
		}
	}
	var seen bytes.Buffer
	for _, page := range []string{"", "requests", "export", "metrics", "api/report", "?user=" + names[0]} {
		_, reply := get(t, s.ui+"/"+page)
		seen.WriteString(reply)
	}
	for _, file := range must(os.ReadDir(u.dir)) {
		seen.Write(must(os.ReadFile(u.path(file.Name()))))
	}
	s.stop()
	seen.WriteString(s.output())
	var exported []byte
	for len(spans) > 0 {
		exported = append(exported, <-spans...)
	}
	if n := bytes.Count(exported, []byte("chat tinythink")); n != len(names) {
		t.Errorf("%d spans for %d requests", n, len(names))
	}
	seen.Write(exported)
	if before, _, found := strings.Cut(strings.ToUpper(seen.String()), "CANARY"); found {
		t.Errorf("kept after %q", before[max(len(before)-100, 0):])
	}
}

func TestUserNamesStoresThemAsGiven(t *testing.T) {
	u := newUser(t)
	u.write("tacho.toml", "user_header = 'Remote-User'\nuser_names = true")
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream, "--config", "tacho.toml")
	names := userCanaries(t, s.base)
	_, metrics := get(t, s.ui+"/metrics")
	s.stop()
	var stored []string
	for _, r := range u.records() {
		stored = append(stored, r.Get("user").Str)
	}
	if !slices.Equal(stored, names) {
		t.Errorf("it stored %q, want %q", stored, names)
	}
	if strings.Contains(metrics+s.output(), "CANARY") {
		t.Error("a name is in the metrics or the log")
	}
}

func TestTwoPeopleBehindOneKeyAreTwoRows(t *testing.T) {
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	for _, email := range []string{"kim@example.com", "lou@example.com", "kim@example.com"} {
		post(t, s.base+chatPath, script("say 5", ""), "Authorization", "Bearer one", "X-OpenWebUI-User-Email", email)
	}
	eventually(t, "all are recorded", func() bool { return len(u.records()) == 3 })
	kim := u.records()[0].Get("user").Str
	check(t, u.report(), `{"clients.#":1, "users.#":2, "users.#(name==\"%s\").requests":2}`, kim)

	for _, typed := range []string{"kim@example.com", " Kim@Example.com ", kim} {
		check(t, u.report("--user", typed), `{"totals.requests":2, "filter.user":%q}`, kim)
		query := "?user=" + url.QueryEscape(typed)
		_, report := get(t, s.ui+"/api/report"+query)
		check(t, gjson.Parse(report), `{"totals.requests":2}`)
		_, list := get(t, s.ui+"/api/requests"+query)
		check(t, gjson.Parse(list), `{"total":2, "requests.0.user":%q}`, kim)
		if _, lines := get(t, s.ui+"/export"+query); strings.Count(lines, "\n") != 2 {
			t.Errorf("%q exports %s", typed, lines)
		}
	}
	check(t, u.report("--user", "nobody@example.com"), `{"totals.requests":0}`)
	u.fails("export --user nobody@example.com", 0, "Not exported", "nobody@example.com")
}

func TestOddTextInAUserStaysText(t *testing.T) {
	const odd = "=ODD1|<script>x</script>[a](http://b)\u009b31m\u202e"
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	post(t, s.base+chatPath, script("say 2", ""), "X-Tacho-Client", "app", "X-Tacho-User", odd)
	post(t, s.base+chatPath, script("say 2", ""), "X-Tacho-Client", "app", "X-Tacho-User", "kim")
	eventually(t, "both are recorded", func() bool { return len(u.records()) == 2 })
	found := u.records("--user", odd)
	if len(found) != 1 || found[0].Get("user").Str != odd {
		t.Fatalf("it finds %v", found)
	}

	rows := must(csv.NewReader(strings.NewReader(u.run("export", "--format", "csv"))).ReadAll())
	if cell := rows[1][slices.Index(rows[0], "user")]; cell != "'"+odd {
		t.Errorf("the cell is %q", cell)
	}
	stays := func(where, text string, active ...string) {
		t.Helper()
		contains(t, text, "ODD1")
		for _, markup := range active {
			if strings.Contains(text, markup) {
				t.Errorf("%s has %q:\n%s", where, markup, text)
			}
		}
	}
	for _, filter := range []string{"", odd} {
		report := func(format string) string { return u.run("report", "--format", format, "--user", filter) }
		stays("text", report("text"), "\u009b", "\u202e")
		stays("markdown", report("markdown"), "<script>", "[a](", "1|<", "\u202e")
		stays("html", report("html"), "<script>x", "\u202e")
	}
	filter := "?user=" + url.QueryEscape(odd)
	for _, page := range []string{filter, "who", "requests" + filter, "request?id=" + found[0].Get("id").Str} {
		_, reply := get(t, s.ui+"/"+page)
		stays("the page "+page, reply, "<script>x")
	}
}

func TestACrowdOfUsersGivesAShortReport(t *testing.T) {
	if testing.Short() {
		t.Skip("it imports 100,000 requests")
	}
	const crowd = 100_000
	u := newPlainUser(t)
	var lines strings.Builder
	for i := range crowd {
		const format = `{"id":"%d","started_at":%d,"latency_ms":900,"client":"chat","user":"person %[1]d",` +
			`"prompt_tokens":50,"completion_tokens":20,"outcome":"ok"}` + "\n"
		fmt.Fprintf(&lines, format, i, 1_772_532_000+i)
	}
	u.write("in", lines.String())
	u.do("import in")
	const period = "--from 2026-03-01 --to 2026-03-08"
	text := u.do("report " + period)
	if n := strings.Count(text, "\n"); n > 150 {
		t.Errorf("the report has %d lines", n)
	}
	report := u.report(strings.Fields(period)...)
	var counted int64
	for _, requests := range report.Get("users.#.requests").Array() {
		counted += requests.Int()
	}
	if counted != crowd || len(report.Raw) > 1<<20 {
		t.Errorf("its users have %d requests, in %d bytes", counted, len(report.Raw))
	}
	check(t, u.report(append(strings.Fields(period), "--user", "person 77777")...), `{"totals.requests":1}`)
}
