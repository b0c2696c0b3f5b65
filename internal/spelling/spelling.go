// Package spelling finds the word that someone meant to type.
package spelling

import (
	"slices"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the first of the known words that the fewest edits make of typed, and their number.
// There must be at least one.
func Nearest(typed string, known []string) (meant string, edits int) {
	meant = slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(typed, a) - levenshtein.ComputeDistance(typed, b)
	})
	return meant, levenshtein.ComputeDistance(typed, meant)
}
