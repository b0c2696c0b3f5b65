package finding

import (
	"fmt"
	"slices"
	"strings"

	"tacho/report/internal/summary"
)

// Event words what happened at a moment.
func Event(m summary.Moment) string {
	var parts []string
	for _, c := range m.Changes {
		if part := fmt.Sprintf("%s changed from %s to %s", c.Key, c.From, c.To); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	if m.Note != nil {
		const longest = 80
		text := []rune(m.Note.Text)
		if len(text) > longest {
			text = append(text[:longest], '…')
		}
		parts = append(parts, fmt.Sprintf(`note %d, "%s"`, m.Note.ID.V, string(text)))
	}
	return strings.Join(parts, ", ")
}
