package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tacho/store/record"
)

// askForColumns returns a problem with the file's names, the names, and a command that may read the file.
// The names are only guessed at here, for a person to check.
func (rd *reading) askForColumns(first *row, problem string) error {
	if len(first.keys) == 1 && (first.index("error") == 0 || first.index("detail") == 0) {
		return errors.New("it is a server's error, and no log; check the address and the key, and fetch it again")
	}
	if first.index("spend") >= 0 && first.index("starttime") >= 0 && first.index("request_id") < 0 {
		return errors.New("it has LiteLLM's sums for each day; add summarize=false to the query, or use /spend/logs/v2")
	}
	var options, keys []string
	for i, name := range first.keys {
		key := cmp.Or(guessKey(plainKey(name)), rd.fields[plainKey(name)].Name)
		if key == "" || slices.Contains(keys, key) || len(name) > record.MaxNameBytes {
			continue
		}
		keys = append(keys, key)
		options = append(options, rd.optionsFor(key, name, value{Result: first.values[i], loose: true})...)
	}
	if !slices.Contains(keys, "started_at") && !slices.Contains(keys, endedAt) {
		options = append(options, "--column started_at=NAME")
	}
	counted := slices.Contains(keys, "prompt_tokens") && slices.Contains(keys, "completion_tokens")
	if !counted && !slices.Contains(keys, "latency_ms") && !slices.Contains(keys, endedAt) {
		options = append(options, "--column latency_ms=NAME:ms")
	}
	return fmt.Errorf("%s. Its columns are %s. Say which is which, after checking this guess: `tacho import %s %s`",
		problem, listKeys(first.keys), shellWord(cmp.Or(rd.Name, "-")), strings.Join(options, " "))
}

// optionsFor returns those that read a column as a key, going by its first value.
func (rd *reading) optionsFor(key, name string, first value) (options []string) {
	var unit string
	switch {
	case isDuration(key):
		// Without a word on it, a fraction is more likely of a second.
		unit = "ms"
		if x, err := rd.numberOf(first, false); err == nil && x < 600 && strings.ContainsAny(first.String(), ".,") {
			unit = "s"
		}
		unit = ":" + cmp.Or(unitIn(name), unit)
	case isMoment(key):
		_, err := rd.timeOf(first, nil)
		if errors.Is(err, errBareNumber) {
			unit = ":" + cmp.Or(unitIn(name), "UNIT")
		}
		if key == "started_at" && unit != "" {
			options = []string{"--start 2026-01-01T00:00Z"}
		} else if key == "started_at" && errors.Is(err, errNoZone) {
			options = []string{"--zone UTC"}
		}
	}
	if key == plainKey(name) && (unit == "" || isDuration(key)) {
		return options
	}
	return append([]string{"--column " + shellWord(key+"="+name+unit)}, options...)
}

// guesses are tried in order, on a name without its underscores.
var guesses = []struct {
	key     string
	pattern *regexp.Regexp
}{
	{key: "ttft_ms", pattern: regexp.MustCompile(`^(ttft|timetofirsttoken)`)},
	{key: "latency_ms", pattern: regexp.MustCompile(`^(e2e|total|request)?(latency|duration|elapsed)|^responsetime`)},
	{key: endedAt, pattern: regexp.MustCompile(`^(end|ended|finished|completed)(at|time)?$`)},
	{key: "started_at", pattern: regexp.MustCompile(`^(ts|when|date|datetime|time)$|^(timestamp|start|arriv|created)`)},
	{key: "cached_tokens", pattern: regexp.MustCompile(`^cached?(read)?tok`)},
	{key: "prompt_tokens", pattern: regexp.MustCompile(`(prompt|input|context|request|^in)(tok|len)|tokensin$`)},
	{
		key:     "completion_tokens",
		pattern: regexp.MustCompile(`(completion|output|generated|response|^out)(tok|len)|tokensout$`),
	},
	{key: "status", pattern: regexp.MustCompile(`^(http)?status(code)?$`)},
	{key: "finish_reason", pattern: regexp.MustCompile(`^(finish|stop|done)reason$`)},
	{key: "model", pattern: regexp.MustCompile(`^model(name|id)?$`)},
}

func guessKey(plain string) string {
	for _, g := range guesses {
		if g.pattern.MatchString(strings.ReplaceAll(plain, "_", "")) {
			return g.key
		}
	}
	return ""
}

var lastWord = regexp.MustCompile(`(?:[ _(\[-]([a-zA-Zµ]+)|[a-z]([A-Z][a-z]+))[)\]]?$`)

// unitIn returns the unit that a name such as "duration (s)" or latencyMs ends in, if any.
func unitIn(name string) string {
	m := lastWord.FindStringSubmatch(name)
	if m == nil {
		return ""
	}
	for _, short := range []string{"ns", "us", "ms", "s", "min", "h"} {
		if unitNamed(short) == unitNamed(m[1]+m[2]) {
			return short
		}
	}
	return ""
}

var safeInShell = regexp.MustCompile(`^[\w./:=@+-]+$`)

// shellWord keeps a file's names from being run by someone who pastes the command.
func shellWord(text string) string {
	if safeInShell.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
