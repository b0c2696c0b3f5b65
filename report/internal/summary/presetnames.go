package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tacho/store/record"
)

func (s *Summary) label(presets []*Preset) {
	models := map[string]string{}
	severalModels := map[string]bool{}
	namesakes := map[string]int{}
	for _, p := range presets {
		if model, ok := models[p.Name]; ok && model != p.Target {
			severalModels[p.Name] = true
		}
		models[p.Name] = p.Target
		namesakes[p.Name]++
	}
	for _, p := range presets {
		var notes []string
		note := func(holds bool, text string) {
			if holds {
				notes = append(notes, text)
			}
		}
		thinking := p.Settings.Thinking
		note(severalModels[p.Name], p.Target)
		note(len(s.Machines) > 1, "on "+p.Upstream)
		note(namesakes[p.Name] > 1 && p.Header == "" && thinking != "", "thinking "+thinking)
		note(p.Test, "test")
		note(p.Replaced, "replaced")
		p.Label = p.Name
		if len(notes) > 0 {
			p.Label += " (" + strings.Join(notes, ", ") + ")"
		}
	}
}

// idParts joined by slashes are a preset's plain id.
func (p *Preset) idParts() (parts []string) {
	if p.Upstream != record.DefaultUpstream {
		parts = append(parts, p.Upstream)
	}
	limit := p.Settings.MaxTokens()
	switch {
	case p.Header != "":
		parts = append(parts, p.Header)
	case limit.Known:
		parts = append(parts, p.Client, p.Model, fmt.Sprint(limit.V))
	default:
		parts = append(parts, p.Client, p.Model, string(p.Settings.Cap.State))
	}
	if p.Header == "" && p.Settings.Thinking != "" {
		parts = append(parts, "thinking="+p.Settings.Thinking)
	}
	if p.Deliberate && (p.Header != "" || !limit.Known) {
		parts = append(parts, "deliberate")
	}
	if p.Test {
		parts = append(parts, "test")
	}
	return parts
}

// identify gives each preset an id of its own. Names may hold slashes, so the header
// "gpu1/chat" and the header "chat" on gpu1 spell alike. Then the first in a fixed
// order keeps the plain id, and the others get ~2, ~3 and so on after it.
func identify(presets []*Preset) {
	taken := map[string]bool{}
	for _, p := range presets {
		p.PlainID = strings.Join(p.idParts(), "/")
		taken[p.PlainID] = true
	}
	slices.SortFunc(presets, func(a, b *Preset) int {
		if order := cmp.Compare(a.PlainID, b.PlainID); order != 0 {
			return order
		}
		return cmp.Or(slices.Compare(a.idParts(), b.idParts()), cmp.Compare(fmt.Sprint(a.Family), fmt.Sprint(b.Family)))
	})
	for i, p := range presets {
		p.ID = p.PlainID
		if i == 0 || presets[i-1].PlainID != p.PlainID {
			continue
		}
		for n := 2; taken[p.ID]; n++ {
			p.ID = fmt.Sprint(p.PlainID, "~", n)
		}
		taken[p.ID] = true
	}
}
