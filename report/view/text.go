package view

import (
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"tacho/report"
	"tacho/report/unit"
)

// width is the most columns that the text format takes.
const width = 100

// Text writes the report for a terminal.
func Text(w io.Writer, r *report.Report, colour bool) error { return ReportDocument(r).Text(w, colour) }

// Text writes the document for a terminal.
func (d Document) Text(w io.Writer, colour bool) error {
	t := terminal{colour: colour}
	t.paragraph("", d.Title+" · "+d.Subtitle, text.Bold)
	t.sections(d.Sections)
	_, err := io.WriteString(w, t.String())
	return err
}

// TextOf writes some sections for a terminal.
func TextOf(w io.Writer, sections []Section, colour bool) error {
	t := terminal{colour: colour}
	t.sections(sections)
	_, err := io.WriteString(w, t.String())
	return err
}

type terminal struct {
	strings.Builder
	colour bool
}

func (t *terminal) paint(s string, colours ...text.Color) string {
	if !t.colour || len(colours) == 0 || s == "" {
		return s
	}
	return text.Colors(colours).EscapeSeq() + s + text.EscapeReset
}

func (t *terminal) line(s string) { t.WriteString(strings.TrimRight(s, " ") + "\n") }

func (t *terminal) sections(sections []Section) {
	for _, s := range textual(sections) {
		if s.Title != "" {
			t.line("")
			t.paragraph("", s.Title, text.Bold, text.Underline)
		}
		for i, b := range s.Blocks {
			if i > 0 && (b.Text == "" || s.Blocks[i-1].Text == "") || s.Title == "" {
				t.line("")
			}
			if s.Class == answerClass {
				t.paragraph("  ", b.Text, text.Bold)
			} else {
				t.block(b)
			}
		}
	}
}

func (t *terminal) block(b Block) {
	switch {
	case b.Table != nil:
		t.table(b.Table)
	case b.Facts != nil:
		t.facts(b.Facts)
	case b.Items != nil:
		for _, item := range b.Items {
			t.paragraph("  "+t.tag(item.Tag), item.Text)
		}
	default:
		t.paragraph("  ", b.Text, text.Faint)
	}
}

func (t *terminal) tag(tag string) string {
	switch tag {
	case "":
		return "- "
	case "high":
		return t.paint(text.Pad(tag, 8, ' '), text.Bold, text.FgRed)
	case "medium":
		return t.paint(text.Pad(tag, 8, ' '), text.FgYellow)
	}
	return text.Pad(tag+"  ", 8, ' ')
}

// paragraph wraps body to the right of lead.
func (t *terminal) paragraph(lead, body string, colours ...text.Color) {
	indent := text.StringWidthWithoutEscSequences(lead)
	for line := range strings.SplitSeq(text.WrapSoft(unit.Plain(body), width-indent), "\n") {
		t.line(lead + t.paint(strings.TrimRight(line, " "), colours...))
		lead = strings.Repeat(" ", indent)
	}
}

func (t *terminal) facts(facts []Fact) {
	// A longer label or value is never cut, as it may be a name. It stands outside its column.
	const column = 30
	fits := func(s string) bool { return text.StringWidth(unit.Plain(s)) <= column }
	var labels, values int
	for _, f := range facts {
		labels = max(labels, text.StringWidth(when(fits(f.Label), unit.Plain(f.Label))))
		if f.Detail != "" && fits(f.Value) {
			values = max(values, text.StringWidth(unit.Plain(f.Value)))
		}
	}
	for _, f := range facts {
		if !fits(f.Label) {
			t.paragraph("  ", f.Label)
			f.Label = ""
		}
		lead := "  " + text.Pad(unit.Plain(f.Label), labels+2, ' ')
		if f.Detail == "" {
			t.paragraph(lead, f.Value, text.Bold)
			continue
		}
		if !fits(f.Value) {
			t.paragraph(lead, f.Value, text.Bold)
			lead = strings.Repeat(" ", labels+4)
		} else if values > 0 {
			lead += t.paint(text.Pad(unit.Plain(f.Value), values+2, ' '), text.Bold)
		}
		t.paragraph(lead, f.sentence())
	}
}

func (t *terminal) table(tab *Table) {
	out := table.NewWriter()
	out.SetStyle(table.Style{Box: table.BoxStyle{PaddingLeft: "  "}})
	widths := make([]int, len(tab.Head))
	rowOf := func(cell func(i int) string) table.Row {
		row := make(table.Row, len(widths))
		for i := range row {
			plain := unit.Plain(cell(i))
			row[i] = plain
			widths[i] = max(widths[i], text.StringWidth(plain))
		}
		return row
	}
	out.AppendRow(rowOf(func(i int) string { return tab.Head[i] }))
	for _, cells := range tab.Rows {
		out.AppendRow(rowOf(func(i int) string { return join(" ", cells[i].Text, cells[i].Bar) }))
	}
	// Names wrap, the widest first, until the figures fit.
	over := 2*len(widths) - width
	for _, w := range widths {
		over += w
	}
	for ; over > 0; over-- {
		widest := 0
		for i := range tab.Names {
			if widths[i] > widths[widest] {
				widest = i
			}
		}
		widths[widest] = max(widths[widest]-1, 6)
	}
	configs := make([]table.ColumnConfig, len(widths))
	for i := range configs {
		configs[i] = table.ColumnConfig{Number: i + 1, Align: text.AlignRight}
		if i < tab.Names {
			configs[i] = table.ColumnConfig{
				Number:           i + 1,
				Align:            text.AlignLeft,
				WidthMax:         widths[i],
				WidthMaxEnforcer: text.WrapSoft,
			}
		}
	}
	out.SetColumnConfigs(configs)
	head, body, _ := strings.Cut(out.Render(), "\n")
	t.line(t.paint(strings.TrimRight(head, " "), text.Faint))
	for line := range strings.SplitSeq(body, "\n") {
		t.line(line)
	}
	if tab.More > 0 {
		t.paragraph("  ", tab.MoreText(), text.Faint)
	}
}
