package rollup

import "slices"

// SystemPrompts are the first few, in sorted order, of the hashes that some requests had. Two sets
// of requests that use the same prompts keep the same ones, in whatever order they were merged.
type SystemPrompts []string

// KeptSystemPrompts is how many are kept.
const KeptSystemPrompts = 8

// Add merges hashes in.
func (s *SystemPrompts) Add(hashes ...string) {
	for _, hash := range hashes {
		i, found := slices.BinarySearch(*s, hash)
		if !found && i < KeptSystemPrompts {
			kept := (*s)[:min(len(*s), KeptSystemPrompts-1)]
			*s = slices.Insert(kept, i, hash)
		}
	}
}
