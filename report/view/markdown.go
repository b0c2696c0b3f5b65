package view

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"tacho/report"
	"tacho/report/unit"
)

// Markdown writes the report in GitHub's flavour.
func Markdown(w io.Writer, r *report.Report) error { return ReportDocument(r).Markdown(w) }

// Markdown writes the document in GitHub's flavour.
func (d Document) Markdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s\n\n%s\n", escape(d.Title), escape(d.Subtitle))
	for _, s := range textual(d.Sections) {
		if s.Title != "" {
			fmt.Fprintf(&b, "\n## %s\n", escape(s.Title))
		}
		for _, block := range s.Blocks {
			b.WriteString("\n")
			markdownBlock(&b, block)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func markdownBlock(b *strings.Builder, block Block) {
	bold := func(s string) string { return when(s != "", "**"+escape(s)+"**") }
	for _, f := range block.Facts {
		fmt.Fprintf(b, "- %s: %s\n", escape(f.Label), join(" ", bold(f.Value), escape(f.sentence())))
	}
	for _, item := range block.Items {
		fmt.Fprintf(b, "- %s\n", join(" ", bold(item.Tag), escape(item.Text)))
	}
	if block.Text != "" {
		b.WriteString(escape(block.Text) + "\n")
	}
	if t := block.Table; t != nil {
		alignment := strings.Repeat("---|", t.Names) + strings.Repeat("--:|", len(t.Head)-t.Names)
		fmt.Fprintf(b, "| %s |\n|%s\n", escapeAll(t.Head), alignment)
		for _, row := range t.Rows {
			for _, cell := range row {
				b.WriteString("| " + escape(cell.Text) + " ")
			}
			b.WriteString("|\n")
		}
		b.WriteString(when(t.More > 0, "\n"+t.MoreText()+"\n"))
	}
}

func escapeAll(cells []string) string {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = escape(cell)
	}
	return strings.Join(escaped, " | ")
}

// escape keeps users' text from becoming markup, a link or a table's cell.
func escape(s string) string {
	markup := strings.NewReplacer(
		`\`, `\\`, "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "`", "\\`",
		"#", `\#`, "$", `\$`, "<", "&lt;", ">", "&gt;", "&", "&amp;", "://", `\://`, "www.", `www\.`,
	)
	// Only a command keeps its backticks, between which nothing is markup. Plain text has no NUL.
	pieces := strings.Split(command.ReplaceAllString(unit.Plain(s), "\x00$1\x00"), "\x00")
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = markup.Replace(pieces[i])
	}
	s = strings.Join(pieces, "`")
	// A paragraph may start with a name, which must open no list and no block of code.
	return listMarker.ReplaceAllString(strings.TrimLeft(s, " "), `$1\$2`)
}

var listMarker = regexp.MustCompile(`^(\d*)([-+.)] )`)
