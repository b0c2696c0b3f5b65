// Package experts tells a mixture of experts by its name, since most servers do not say.
package experts

import (
	"regexp"
	"strings"
)

var (
	// marked finds 30B-A3B, 8x7B, 17B-16E and Qwen3MoeForCausalLM.
	marked = regexp.MustCompile(`(?i)(^|[^a-z0-9])(a\d+(\.\d+)?b|\d+x\d+(\.\d+)?b|\d+b-\d+e)($|[^a-z0-9])|moe`)
	// family finds those whose names have no such mark.
	family = regexp.MustCompile(`(?i)gpt[-_]?oss|mixtral|dbrx|llama[-_]?4($|[^0-9b.])|kimi[-_]?k\d|minimax|` +
		`deepseek[-_]?(coder-)?v[2-9]|deepseek-r1(-0528|:671b)|glm[-_]?(4\.[5-9]|5)|qwen3[-_]?(next|coder)`)
	// distilled finds dense models that bear their teacher's name.
	distilled = regexp.MustCompile(`(?i)distill|r1-0528-qwen`)
)

// InName reports whether the name of a model, file, repository or architecture shows a mixture of experts.
// One that does not may still be one.
func InName(path string) bool {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	return marked.MatchString(name) || family.MatchString(name) && !distilled.MatchString(name)
}
