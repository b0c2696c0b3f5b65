package view

import (
	"slices"
	"strings"
	"testing"

	"tacho/report"
)

func TestEveryKindHasItsEntry(t *testing.T) {
	var kinds []string
	for _, entry := range Manual()[1:] {
		kinds = append(kinds, entry.Title)
		if len(entry.Blocks) != 2 || entry.Blocks[0].Text == "" {
			t.Fatalf("%s is not a paragraph and a list", entry.Title)
		}
		var labels string
		facts := entry.Blocks[1].Facts
		for _, f := range facts {
			labels += f.Label + ", "
		}
		for _, label := range []string{"Raised when", "vLLM", "SGLang", "llama.cpp", "Ollama", "Check"} {
			if !strings.Contains(labels, label+", ") {
				t.Errorf("%s lacks %q among %s", entry.Title, label, labels)
			}
		}
		if check := facts[len(facts)-1].Detail; !strings.Contains(check, "`tacho compare") {
			t.Errorf("%s is checked by: %s", entry.Title, check)
		}
	}
	if !slices.Equal(kinds, report.Kinds()) {
		t.Errorf("the manual has %v, and the kinds are %v", kinds, report.Kinds())
	}
}

func TestEachFormatLeadsFromAFindingToTheManual(t *testing.T) {
	r := &report.Report{}
	for range perKind + 2 {
		r.Findings = append(r.Findings, report.Finding{Kind: "no_cap", Severity: report.Medium, Message: "Set one."})
	}
	d := Document{Sections: []Section{Findings(r, "")}}
	var plain, markdown, html strings.Builder
	d.Text(&plain, false)
	d.Markdown(&markdown)
	d.HTML(&html)
	for written, wanted := range map[string][]string{
		plain.String():    {"`tacho explain no_cap`", "and 2 more"},
		markdown.String(): {" `tacho explain no_cap`", "and 2 more"},
		html.String():     {`href="#no_cap"`, `id="no_cap"`, "<code>--n-predict N</code>", "2 more of the same"},
	} {
		for _, text := range wanted {
			if !strings.Contains(written, text) {
				t.Errorf("%q is not in %s", text, written)
			}
		}
	}
	if strings.Contains(html.String(), `id="stalled"`) {
		t.Error("the file has an entry that nothing links to")
	}
}

func TestNoNameIsCutOrBlank(t *testing.T) {
	const stem = "Qwen/Qwen3-30B-A3B-Instruct-2507-"
	var s Section
	s.facts([]Fact{{Label: stem + "FP8", Value: "1"}, {Label: "Model", Value: stem + "AWQ", Detail: "probed"}})
	table := &Table{Names: 1, Head: []string{"Model", "Requests"}}
	table.row("", "3")
	s.table(table, maxRows)
	var plain strings.Builder
	TextOf(&plain, []Section{s}, false)
	for _, name := range []string{stem + "FP8", stem + "AWQ", unknownName} {
		if !strings.Contains(plain.String(), name) {
			t.Errorf("%q is not in %s", name, &plain)
		}
	}
}
