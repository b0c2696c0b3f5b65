package store

import (
	"path/filepath"
	"slices"
	"strings"
)

// hostNames returns, by ID, a name for each host that no other has.
//
// A host keeps its own name unless others have it too. Those that share one, and files,
// which have none, are told apart by their paths.
func hostNames(members []*member) map[string]string {
	namesakes := map[string][]Host{}
	var hosts []Host
	for _, m := range members {
		if !slices.ContainsFunc(hosts, func(h Host) bool { return h.ID == m.about.ID }) {
			hosts = append(hosts, m.about)
			namesakes[m.about.Name] = append(namesakes[m.about.Name], m.about)
		}
	}
	names := map[string]string{}
	bearers := map[string]int{}
	for _, h := range hosts {
		name := h.Name
		switch others := namesakes[name]; {
		case name == "", len(others) > 1 && len(namesakes) == 1:
			name = pathLabel(others)(h.Path)
		case len(others) > 1:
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
// If none does, as when a file was deleted and made anew, it is the file.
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
