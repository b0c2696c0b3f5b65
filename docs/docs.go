// Package docs embeds the pages that tacho itself shows.
package docs

import _ "embed"

// Findings is the manual of findings, in Markdown. Each kind has a heading, a paragraph, and a list whose
// items start with a label in bold.
//
//go:embed findings.md
var Findings string
