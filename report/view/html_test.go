package view

import (
	"strings"
	"testing"
)

func TestATableInHTMLWritesNamesAndCountsAsOtherFormatsDo(t *testing.T) {
	table := &Table{Names: 1, Head: []string{"Client of \u202em"}, More: 1234}
	table.row("\u202eapp")
	page, err := Fragment([]Section{{Blocks: []Block{{Table: table}}}}, Links{JSON: "/api/report"})
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(page), "\u202e") {
		t.Errorf("a name can reverse the text around it: %s", page)
	}
	if !strings.Contains(string(page), "1,234 more") {
		t.Errorf("the rows left out are not written as other counts are: %s", page)
	}
}
