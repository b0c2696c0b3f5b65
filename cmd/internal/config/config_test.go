package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, file string, flags map[string]string, env ...string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my.toml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(flags, append(env, "TACHO_CONFIG="+path))
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	const file = "db = 'x.db'\nlisten = ':1'\nui_listen = ':1'\nshutdown_grace = '1s'\n" +
		"[[upstream]]\nname = 'gpu'\nurl = 'http://file'\nlisten = ':9'"
	c, err := load(t, file,
		map[string]string{"listen": ":3", "upstream": "https://flag/llm/v1/"},
		"TACHO_LISTEN=:2", "TACHO_UI_LISTEN=:2", "TACHO_UPSTREAM=http://env", "TACHO_PORT=tcp://from-kubernetes",
		"TACHO_MAX_BODY=")
	if err != nil {
		t.Fatal(err)
	}
	targets, err := c.Targets()
	if err != nil || c.UIListen != ":2" || c.ShutdownGrace != time.Second || c.MaxBody != Default().MaxBody {
		t.Fatalf("%+v, %v", c, err)
	}
	if u := targets[0]; u.Listen != ":3" || u.URL.String() != "https://flag/llm" || u.Name != "gpu" {
		t.Errorf("%+v", u)
	}
	if want := filepath.Join(filepath.Dir(c.file), "x.db"); string(c.DB) != want {
		t.Errorf("db is %s, want %s", c.DB, want)
	}
}

func TestErrorsNameTheFileTheKeyAndTheFix(t *testing.T) {
	for file, words := range map[string][]string{
		"lisen = ':1'":                                       {`"lisen"`, "did you mean listen?"},
		"zzzzzzzz = 1":                                       {`"zzzzzzzz"`, "ui_listen"},
		"listen = 8484":                                      {"listen", "like 127.0.0.1:8484"},
		"shutdown_grace = 30":                                {"shutdown_grace", "like 30s"},
		"capability = nan":                                   {"capability", "like 339"},
		"max_body = 'lots'":                                  {"max_body", "like 256MiB"},
		"db = ['a', 'b']":                                    {"db", "one value"},
		"db = 'a'\nDB = 'b'":                                 {"db", "twice"},
		"trusted_proxies = ['nginx']":                        {"trusted_proxies", "192.0.2.0/24"},
		"\n\ndb = CANARY":                                    {"line 3"},
		"db = 'a'\rlisten = ':1'":                            {"CR alone"},
		"db =\u00a0'a'":                                      {"no-break space"},
		"upstream = 'http://a'":                              {"[[upstream]]"},
		"[[upstream]]\nurl = 'u:CANARY@host'":                {"[[upstream]] number 1: url", "like http://"},
		"[[upstream]]\nulr = 'x'":                            {"did you mean url?"},
		"[[upstream]]\nactive_share = 10":                    {"active_share", "from 0 to 1"},
		"[[upstream]]\nweights_on_cpu = true":                {"weights_on_cpu", "none, some, all"},
		"[[upstream]]\ndb = 'x'":                             {"db", "move it above"},
		"[[upstream]]\nname = 'a'":                           {"url is missing"},
		"[[upstream]]\n[[upstream]]":                         {"name is missing"},
		"[[upstream]]\nname = 'a'\n[[upstream]]\nname = 'a'": {"number 2", "taken"},
		"[[upstream]]\nname = 'a'\nurl = 'http://a'\n[[upstream]]\nname = 'b'": {"listen is missing"},
	} {
		c, err := load(t, file, nil)
		if err == nil {
			_, err = c.Targets()
		}
		for _, word := range append(words, "my.toml") {
			if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "CANARY") {
				t.Errorf("%q: want %q, got %v", file, word, err)
			}
		}
	}
	for variable, want := range map[string]string{
		"TACHO_LISTN=:1":        "did you mean TACHO_LISTEN?",
		"TACHO_MAX_QUEUED=many": "TACHO_MAX_QUEUED",
	} {
		if _, err := Load(nil, []string{variable}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "ui_listen = ':7'\n[[upstream]]\nurl = 'http://a'\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, file := range []string{
		clean,
		"\uFEFF" + clean,
		utf16,
		strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"UI-Listen = ' :7 '\n[Upstream]\nURL = 'HTTP://a'",
	} {
		if c, err := load(t, file, nil); err != nil || c.UIListen != ":7" || c.Upstreams[0].URL.String() != "http://a" {
			t.Errorf("%q: %+v, %v", file, c, err)
		}
	}
}

func TestTheExampleHasEverySettingAtItsDefault(t *testing.T) {
	raw, err := os.ReadFile("../../../config.example.toml")
	if err != nil {
		t.Fatal(err)
	}
	c, err := load(t, string(raw), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Targets(); err != nil {
		t.Error(err)
	}
	c.DB = Path(filepath.Base(string(c.DB)))
	defaults := fieldsOf(reflect.ValueOf(Default()).Elem())
	for key, f := range fieldsOf(reflect.ValueOf(c).Elem()) {
		if !isTables(f.value) && !reflect.DeepEqual(f.value.Interface(), defaults[key].value.Interface()) {
			t.Errorf("%s is %v, not the default", key, f.value)
		}
	}
	// The settings that are commented out must load too.
	all := regexp.MustCompile(`(?m)^# (\[\[|\w+ = )`).ReplaceAllString(string(raw), "$1")
	if _, err := load(t, all, nil); err != nil {
		t.Error(err)
	}
	var mentions func(reflect.Type)
	mentions = func(table reflect.Type) {
		for key, f := range fieldsOf(reflect.New(table).Elem()) {
			if isTables(f.value) {
				mentions(f.value.Type().Elem())
			} else if !strings.Contains(all, "\n"+key+" = ") {
				t.Errorf("%s is not in the example", key)
			}
		}
	}
	mentions(reflect.TypeFor[Config]())
}

func FuzzLoad(f *testing.F) {
	f.Add("max_body = '1e99GB'\n[[upstream]]\nurl = 'http://a'\ngpus = [0, [1]]\n" +
		"[[upstream.model]]\n[[client]]\n[ignore]")
	f.Add("[[upstream]]\nurl = 'http://a/v1'\n[[client]]\nname = 'a'\naddress = '::1'")
	f.Fuzz(func(t *testing.T, file string) {
		if c, err := load(t, file, nil); err == nil {
			c.ReportOptions()
			if targets, err := c.Targets(); err == nil && len(targets) == 0 {
				t.Error("no upstream, and no error")
			}
		}
	})
}

func TestAnAlertThatIsNoFindingCanBeIgnored(t *testing.T) {
	if _, err := load(t, "[[ignore]]\nkind = 'Not-Recording'\nreason = 'no disk'", nil); err != nil {
		t.Error(err)
	}
	if _, err := FindingKind("not_recording"); err == nil {
		t.Error("it passes for a finding")
	}
}

func TestAlertsAreFormattedLikeTheReportUnlessSet(t *testing.T) {
	for file, want := range map[string]string{
		"":                         "json",
		"webhook_format = 'slack'": "slack",
		"webhook_format = 'slack'\nalert_webhook_format = 'json'": "json",
	} {
		if c, err := load(t, file, nil); err != nil || c.AlertFormat() != want {
			t.Errorf("%q: want %s, got %+v, %v", file, want, c, err)
		}
	}
}

func TestErrorsInAlertsUsersAndPricesNameTheFix(t *testing.T) {
	for file, words := range map[string][]string{
		"alert_webhook_url = 'hooks/CANARY'": {"alert_webhook_url", "like http://"},
		"alert_webhook_format = 'teams'":     {"alert_webhook_format", "json, slack"},
		"user_header = 'X-User: CANARY'":     {"user_header", "name alone"},
		"user_header = 'authorization'":      {"user_header", "secret"},
		"monthly_cost = '$900'":              {"monthly_cost", "like 339"},
		"price = 3":                          {"[[price]]"},
		"[[price]]\noutput = 1":              {"[[price]] number 1", "input is missing"},
		"[[price]]\ninput = 1":               {"output is missing"},
		"[[price]]\ninput = '$1'":            {"input", "bare number"},
		"[[price]]\ninput = 3e-7":            {"input", "one token"},

		"[[price]]\ninput = 1\ncached_input = 2\noutput = 1": {"cached_input is above input"},

		"[[price]]\ninput = 1\noutput = 1\n[[price]]\ninput = 2\noutput = 2": {"number 2", "model is missing"},
	} {
		_, err := load(t, file, nil)
		for _, word := range append(words, "my.toml") {
			if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "CANARY") {
				t.Errorf("%q: want %q, got %v", file, word, err)
			}
		}
	}
}
