package probe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tacho/store/record"
)

// Model returns the model that answers to name, be that its own, an alias or an
// adapter's, and whether that is known to be so now. If it is not, the model is
// the best guess, or has only its Runtime and perhaps its Name.
func (s *Server) Model(name string) (Model, bool) {
	own, listed := s.resolve(name)
	if !listed && s.single {
		own = s.sole
	}
	m, loaded := s.Models[own]
	if !loaded && listed {
		m.Name = own
	}
	m.Runtime = cmp.Or(m.Runtime, s.Runtime)
	// A new name may mean that the server was restarted with another model.
	isNew := !listed && s.inUse != nil && !s.inUse[record.ModelName(name)]
	return m, loaded && !isNew
}

// Answering names the loaded model behind a reply, given the name that was asked
// for and the one in the reply. If the picture does not explain them, the reply
// is believed.
func (s *Server) Answering(asked, replied string) string {
	name := cmp.Or(replied, asked)
	if s.Swap {
		return s.swapEntry(asked, replied)
	}
	own, listed := s.resolve(name)
	switch {
	case listed && own == record.ModelName(name):
		return replied
	case listed:
		return own
	case s.echoes && name == asked:
		return cmp.Or(s.sole, replied)
	}
	return replied
}

// swapEntry names the entry of llama-swap that answered. The name in the reply
// will not do: entries with different flags can share it.
func (s *Server) swapEntry(asked, replied string) string {
	if entry, listed := s.resolve(asked); listed {
		return entry
	}
	if slices.Contains(s.Offered, record.ModelName(asked)) {
		return replied // a peer's model, or a selector
	}
	if s.listsAliases {
		return cmp.Or(asked, replied) // an unlisted entry
	}
	// An older llama-swap keeps its aliases to itself.
	var entries []string
	for entry, m := range s.Models {
		if m.Traits[record.TraitModel] == record.ModelName(replied) {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 1 && replied != "" {
		return entries[0]
	}
	return replied
}

// Loaded lists the loaded models, each under its own name only.
func (s *Server) Loaded() []string { return slices.Sorted(maps.Keys(s.Models)) }

// Sole reports whether the server runs one model, whatever names it offers.
func (s *Server) Sole() bool { return s.single }

// resolve returns the own name of the model that the server lists under name.
func (s *Server) resolve(name string) (own string, listed bool) {
	name = record.ModelName(name)
	own, listed = s.names[name]
	if !listed && s.Runtime == record.Ollama {
		own, listed = s.names[strings.ToLower(name)]
	}
	if !listed {
		return name, false
	}
	return own, true
}

// addName makes name lead to the model called own.
func (s *Server) addName(name, own string) {
	if name != "" && len(s.names) < maxNames {
		s.names[storedName(name)] = storedName(own)
	}
}

func storedName(name string) string { return record.ModelName(record.Name(name)) }
