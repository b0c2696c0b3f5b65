package view

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"tacho/docs"
)

// manualClass is that of the manual's sections. They hold no text of users, so any backticks mark code.
const manualClass = "manual"

var codeSpan = regexp.MustCompile("`([^`]+)`")

// Manual returns an introduction without a title, and then the entries on some kinds of finding, or on all.
// Each has its kind as the title.
func Manual(kinds ...string) []Section {
	source := []byte(docs.Findings)
	sections := []Section{{Class: manualClass}}
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	// The first node is the page's title.
	for node := document.FirstChild().NextSibling(); node != nil; node = node.NextSibling() {
		last := &sections[len(sections)-1]
		switch node.Kind() {
		case ast.KindHeading:
			sections = append(sections, Section{Title: wordsOf(node, source), Class: manualClass})
		case ast.KindList:
			last.facts(labelledItems(node, source))
		default:
			last.text(wordsOf(node, source))
		}
	}
	if len(kinds) == 0 {
		return sections
	}
	// The first paragraph says how to run any check.
	sections[0].Blocks = sections[0].Blocks[:1]
	return slices.DeleteFunc(sections, func(s Section) bool {
		return s.Title != "" && !slices.Contains(kinds, s.Title)
	})
}

// labelledItems reads a list whose items start with a label in bold.
func labelledItems(list ast.Node, source []byte) (facts []Fact) {
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		label := wordsOf(item.FirstChild().FirstChild(), source)
		facts = append(facts, Fact{Label: label, Detail: strings.TrimPrefix(wordsOf(item, source), label+" ")})
	}
	return facts
}

// wordsOf keeps the backticks of code, and drops links, whose pages are not in the binary.
func wordsOf(node ast.Node, source []byte) (words string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source)) + when(leaf.SoftLineBreak(), " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOf(child, source)
	}
	if node.Kind() == ast.KindCodeSpan {
		return "`" + words + "`"
	}
	return words
}

// kindsIn lists the kinds of the findings that sections show, in order of appearance.
func kindsIn(sections ...Section) (kinds []string) {
	for _, s := range sections {
		for _, b := range s.Blocks {
			for _, item := range b.Items {
				if item.Code != "" && !slices.Contains(kinds, item.Code) {
					kinds = append(kinds, item.Code)
				}
			}
		}
	}
	return kinds
}

// manualPointer stands for the links to the manual, in a format that has none.
func manualPointer(s Section) string {
	kinds := kindsIn(s)
	return when(len(kinds) > 0, "What to set on each server, and how to check that it worked: "+
		"`tacho explain "+strings.Join(kinds, " ")+"`")
}
