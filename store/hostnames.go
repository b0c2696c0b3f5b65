package store

import (
	"path/filepath"
	"slices"
	"strings"
)

// hostNames returns, by ID, a name for each host that no other has.
//
// A host keeps its own name unless others have it too. Those that share one, and files,
// which have none, are told apart by their paths. Where even those are equal, as after a
// reinstall, the start of the ID does that.
func hostNames(members []*member) map[string]string {
	hosts := map[string]Host{}
	for _, m := range members {
		// A central store knows the name that a file does not.
		if known, ok := hosts[m.about.ID]; !ok || known.Name == "" && m.about.Name != "" {
			hosts[m.about.ID] = m.about
		}
	}
	namesakes := map[string][]Host{}
	for _, h := range hosts {
		if len(h.Upstreams) > 0 || h.Path != "" {
			namesakes[h.Name] = append(namesakes[h.Name], h)
		}
	}
	names := map[string]string{}
	bearers := map[string]int{}
	for _, h := range hosts {
		name := h.Name
		others := namesakes[name]
		elsewhere := slices.ContainsFunc(others, func(other Host) bool { return other.Path != h.Path })
		switch {
		case name == "", elsewhere && len(namesakes) == 1:
			name = pathLabel(others)(h.Path)
		case elsewhere:
			name += "-" + pathLabel(others)(h.Path)
		}
		names[h.ID] = name
		bearers[name]++
	}
	for id, name := range names {
		if bearers[name] > 1 {
			names[id] += "-" + id[:min(len(id), 6)]
		}
	}
	return names
}

// pathLabel returns the first of file, folder and whole path that tells the hosts apart.
func pathLabel(hosts []Host) func(path string) string {
	file := func(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
	folder := func(path string) string { return filepath.Base(filepath.Dir(path)) }
	distinct := func(label func(string) string) int {
		taken := map[string]bool{}
		for _, h := range hosts {
			taken[label(h.Path)] = true
		}
		return len(taken)
	}
	for _, label := range []func(string) string{file, folder} {
		if distinct(label) == distinct(filepath.Clean) {
			return label
		}
	}
	return filepath.Clean
}
