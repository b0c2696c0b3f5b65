package proxy

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tacho/store/record"
)

func TestUsersAsGatewaysAndClientsNameThem(t *testing.T) {
	openWebUI := []string{
		"X-OpenWebUI-User-Name", "Zo%C3%AB B",
		"X-OpenWebUI-User-Id", "7f3a",
		"X-OpenWebUI-User-Email", "zoe@example.com",
	}
	token := func(claims string) []string {
		return []string{"X-OpenWebUI-User-Jwt", "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"}
	}
	keyOwner := []string{"x-litellm-user_api_key_user_id", "u1", "x-litellm-user_api_key_user_email", "o@example.com"}
	const claudeCode = `{"device_id":"d3v","account_uuid":"","session_id":"s1"}`
	cases := map[string]struct {
		header     []string
		body, want string
	}{
		"nobody":              {},
		"Open WebUI":          {header: openWebUI, body: `"user":"b"`, want: "zoe@example.com"},
		"Open WebUI's id":     {header: openWebUI[:4], want: "7f3a"},
		"Open WebUI's name":   {header: openWebUI[:2], want: "Zoë B"},
		"Open WebUI's token":  {header: token(`{"sub":"7f3a","email":"zoe@example.com"}`), want: "zoe@example.com"},
		"a broken token":      {header: []string{"X-OpenWebUI-User-Jwt", "a.?.c"}, body: `"user":"b"`, want: "b"},
		"the configured":      {header: append([]string{"remote-user", "kim"}, openWebUI...), want: "kim"},
		"LiteLLM's key owner": {header: keyOwner, want: "o@example.com"},
		"an owner's id":       {header: keyOwner[:2], want: "u1"},
		"an owner's service":  {header: keyOwner, body: `"user":"b"`, want: "b"},
		"LiteLLM's end user":  {header: []string{"x-litellm-user_api_key_end_user_id", claudeCode}, want: "d3v"},
		"user first":          {body: `"metadata":{"user_id":"m"},"user":"b","safety_identifier":"s"`, want: "b"},
		"safety_identifier":   {body: `"user":null,"safety_identifier":"s","metadata":{"user_id":"m"}`, want: "s"},
		"metadata":            {body: `"user":" ","metadata":{"user_id":"m"}`, want: "m"},
		"a number":            {body: `"user":42`, want: "42"},
		"no identifier":       {body: `"user":["a"],"metadata":"user_id"`},
		"a document":          {body: `"user":"` + strings.Repeat("x", 5000) + `"`},
		"Claude Code":         {body: fmt.Sprintf(`"metadata":{"user_id":%q}`, claudeCode), want: "d3v"},
		"earlier Claude Code": {body: `"metadata":{"user_id":"user_d3v_account__session_s2"}`, want: "d3v"},
		"a plain user_":       {body: `"user":"user_7_account_9"`, want: "user_7_account_9"},
	}
	for _, names := range []bool{false, true} {
		r := newRig(t, replying(done), func(opts *Options) {
			opts.UserHeader = "Remote-User"
			opts.UserNames = names
		})
		for name, c := range cases {
			r.post(chatPath, script("", c.body), c.header...)
			want := c.want
			if !names && want != "" {
				want = record.HashUser(want, r.sink.Hash)
			}
			if got := r.record().User; got != want {
				t.Errorf("%s, with names %t: the user is %q, want %q", name, names, got, want)
			}
		}
	}
}

func TestOnlyTachosOwnUserHeaderIsStoredAsGivenAndStripped(t *testing.T) {
	arrived := make(chan string, 1)
	r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
		own := req.Header.Get("X-Tacho-User")
		gateway := req.Header.Get("X-OpenWebUI-User-Id")
		arrived <- own + gateway + string(must(io.ReadAll(req.Body)))
	}))
	body := script("", `"user":"b"`)
	r.post(chatPath, body, "x-tacho-user", "Zoë", "X-OpenWebUI-User-Id", "7f3a")
	if got := receive(t, arrived); got != "7f3a"+body {
		t.Errorf("the server got %s", got)
	}
	check(t, r.record(), `{"user":"Zoë"}`)
}
