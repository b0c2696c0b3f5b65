package summary

import (
	"tacho/store/record"
	"tacho/store/rollup"
)

// Batch reports whether one client's requests are a program's independent ones. People send theirs
// when they please, and an agent cannot send a turn before it has the last one's answer.
func (set Set) Batch() bool {
	all := set.Count()
	if 4*set.With(record.Follows).Count() >= all {
		return false
	}
	backToBack := set.Sum(func(c *rollup.Cell) int64 { return c.BackToBack })
	driven := backToBack + set.Sum(func(c *rollup.Cell) int64 { return c.Refills })
	if 2*backToBack < all && 4*driven < 3*all {
		return false
	}
	// By chance, up to half of a batch's prompts are longer than the one before.
	extending := set.Sum(func(c *rollup.Cell) int64 { return c.Extending })
	toolCalls := set.Sum(func(c *rollup.Cell) int64 { return c.ToolCalls })
	return 5*extending < 3*driven && 4*toolCalls < all
}
