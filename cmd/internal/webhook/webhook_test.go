package webhook

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestTextCanNeitherPingNorLink(t *testing.T) {
	const ordinary = "Raise llama.cpp's --parallel. qwen2.5:7b took 1.5 s at 15:04 (llama.cpp)."
	for given, want := range map[Text]string{
		"<!channel> <@U123> &lt;":        "&lt;!channel&gt; &lt;＠U123&gt; &amp;lt;",
		"@here in #general":              "＠here in ＃general",
		"<https://evil.example|pay now>": "&lt;https[:]//evil[.]example|pay now&gt;",
		"www.evil.example/a and x.co":    "www[.]evil[.]example/a and x[.]co",
		"http://10.0.0.1 slack://open":   "http[:]//10.0.0.1 slack[:]//open",
		"mailto:me@evil.example tel:123": "mailto[:]me＠evil[.]example tel[:]123",
		"[pay](//evil.example)":          "[pay] (//evil[.]example)",
		"пример.рф evil。example":         "пример[.]рф evil[.]example",
		"llama.cpp.example":              "llama[.]cpp[.]example",
		ordinary:                         ordinary,
	} {
		encoded, err := json.Marshal(given)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if err := json.Unmarshal(encoded, &got); err != nil || got != want {
			t.Errorf("%q became %q, want %q (%v)", given, got, want, err)
		}
	}
}

func TestPost(t *testing.T) {
	bodies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/SECRET" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	document := map[string]Text{"text": "a.example", "kind": "k"}
	for slack, want := range map[bool]string{
		true:  `{"text":"a[.]example","mrkdwn":false}`,
		false: `{"kind":"k","text":"a[.]example"}`,
	} {
		sender := Sender{URL: address, Slack: slack}
		if err := sender.Post(t.Context(), "a.example", document); err != nil {
			t.Fatal(err)
		}
		if got := <-bodies; got != want {
			t.Errorf("posted %s, want %s", got, want)
		}
	}

	moved := Sender{Setting: "alert_webhook", URL: address.JoinPath("SECRET")}
	err := moved.Post(t.Context(), "", document)
	const want = "the webhook answered 302; check alert_webhook_url and alert_webhook_format"
	if err == nil || err.Error() != want {
		t.Errorf("a redirect gave %v", err)
	}
	server.Close()
	if err := moved.Post(t.Context(), "", document); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("a closed port gave %v", err)
	}
}
