package summary

import "tacho/store/record"

// An Overflow explains why requests were rejected as too long for the context window.
type Overflow struct {
	// CapIsCause is set if their cap takes the room, and not their prompts.
	CapIsCause bool
	// CapCounts is set if they had a cap, on a server that wants room for it beside the prompt.
	CapCounts bool
	// Cap is the median of theirs.
	Cap, Window record.Opt[int64]
	// SafeCap is known if the cap is the cause, and there are enough answers to tell that a lower
	// one would cut none. Without it, the safe remedy is to send no cap.
	SafeCap record.Opt[int64]
}

// overflowed returns the requests that were rejected as too long.
func (set Set) overflowed() Set {
	return set.Where(func(k *record.Kind) bool { return k.Error == record.ContextOverflow })
}

// Overflow judges some of m's requests, which were rejected as too long.
func (m *Machine) Overflow(refused Set) Overflow {
	if len(refused) == 0 {
		return Overflow{}
	}
	families := map[record.Family]bool{}
	for _, c := range refused {
		families[c.Kind.Family(nil)] = true
	}
	alike := m.Requests.Where(func(k *record.Kind) bool { return families[k.Family(nil)] })
	return m.overflow(refused, alike)
}

// overflow learns from alike how long such prompts and answers are.
func (m *Machine) overflow(refused, alike Set) Overflow {
	o := Overflow{Window: m.windowOf(refused).Or(alike.Window())}
	if caps := refused.Counts(allCaps); 2*caps.N > refused.Count() {
		o.Cap = caps.Tokens(50)
	}
	// llama.cpp and Ollama reject no cap, however large.
	runtime := m.RuntimeOf(refused)
	o.CapCounts = o.Cap.Known && runtime != record.LlamaCpp && runtime != record.Ollama
	if !o.CapCounts || !o.Window.Known {
		return o
	}
	// A rejection seldom has its prompt's length. Then it is only known to exceed what the cap leaves.
	left := o.Window.V - o.Cap.V
	prompt := refused.Prompts().Tokens(50)
	o.CapIsCause = o.Cap.V > max(left, prompt.V) && prompt.V < o.Window.V

	answers := alike.withLength().With(record.Finished).Lengths()
	if answers.N < MinAnswers {
		return o
	}
	ample := alike.ampleCap(longOf(answers).V)
	if 2*ample <= o.Cap.V && prompt.V+ample <= o.Window.V && (prompt.Known || 4*o.Cap.V >= o.Window.V) {
		// It holds a large part of the window that no answer needs.
		o.CapIsCause = true
	}
	longest := max(alike.longestPrompt(), left)
	// So small a cap costs the prompts next to nothing, however long they are.
	slight := roundDown(min(o.Window.V/16, (o.Window.V-longest)/2))
	safe := min(ample, max(safeRoom(o.Window.V, longest), slight))
	if o.CapIsCause && safe > 0 && safe >= 2*answers.Tokens(100).V && 2*safe <= o.Cap.V {
		o.SafeCap = record.Some(safe)
	}
	return o
}

// RuntimeOf goes by the requests' own first, as one upstream may front several servers.
func (m *Machine) RuntimeOf(requests Set) record.Runtime {
	recorded := requests.Where(func(k *record.Kind) bool { return k.Runtime != "" })
	if len(recorded) == 0 {
		return m.Runtime
	}
	return recorded.latest().Kind.Runtime
}
