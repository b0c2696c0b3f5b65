package webui

import (
	"fmt"
	"slices"
	"strings"

	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
	"tacho/store/rollup"
)

// The parts of a turn's prompt, in the order in which they stand there.
const (
	partCached = iota
	partRepeated
	partMissed
	partReread
	partNew
	partUnknown
	promptParts
)

// A partKey names a part of a prompt. Short goes after a number.
type partKey struct{ Class, Label, Short string }

func partKeys() [promptParts]partKey {
	return [promptParts]partKey{
		partCached:   {Class: "cached", Label: "Cached", Short: "cached"},
		partRepeated: {Class: "repeated", Label: "Repeated, and the server does not say if cached", Short: "repeated"},
		partMissed:   {Class: "missed", Label: "Repeated, but not cached", Short: "repeated but not cached"},
		partReread:   {Class: "reread", Label: "Reread after a break", Short: "reread"},
		partNew:      {Class: "new", Label: "New", Short: "new"},
		partUnknown:  {Class: "unknown", Label: "Not known to be new or reread", Short: "not known"},
	}
}

// A turn is one request of a conversation.
type turn struct {
	*record.Request
	// tokens add up to its prompt, if that is known.
	tokens [promptParts]int64
	// compared is set if it was set against an earlier turn.
	compared bool
	// course says how it follows, unless it is simply the next.
	course string
}

func turnsOf(requests []record.Request) []turn {
	turns := make([]turn, len(requests))
	attempts := map[int64]*record.Request{}
	for i, again := range rollup.Resendings(requests) {
		t := &turns[i]
		t.Request = &requests[i]
		t.compared = t.Turn.V > 1 && t.RepeatedShare.Known
		t.split(again)
		switch earlier := attempts[t.Turn.V]; {
		case !t.Turn.Known || earlier == nil:
		case requests[i-1].Turn.Is(t.Turn.V - 1): // it goes on along a branch
		case t.Turn.V == 1 || earlier.PromptTokens == t.PromptTokens && t.PromptTokens.Known:
			t.course = "sent again"
		case earlier.PromptTokens.Known && t.PromptTokens.Known:
			t.course = "branches from turn " + unit.Count(t.Turn.V-1)
		default:
			t.course = "another attempt"
		}
		attempts[t.Turn.V] = t.Request
	}
	return turns
}

func (t *turn) cacheKnown() bool {
	return record.Plausible(t.PromptTokens).Known && record.PartOf(t.CachedTokens, t.PromptTokens).Known
}

func (t *turn) broke() bool { return t.Kind().Marks.Has(record.Broke) }

// split shares out the prompt. again is nil if the turn was not compared with the one before.
func (t *turn) split(again *rollup.Resending) {
	prompt := record.Plausible(t.PromptTokens).V
	repeated := t.RepeatedTokens()
	old := repeated.V
	if again != nil {
		t.tokens[partReread] = again.Reread
		if !t.broke() {
			// After a long pause a prompt repeats no recent one, and still is not new.
			old = max(old, again.Resent)
		}
	}
	if t.cacheKnown() {
		t.tokens[partCached] = t.CachedTokens.V
		t.tokens[partMissed] = max(old-t.CachedTokens.V, 0)
	} else {
		t.tokens[partRepeated] = old
	}
	rest := partUnknown
	if again != nil || t.Turn.Is(1) {
		rest = partNew
	}
	t.tokens[rest] = prompt - max(old, t.tokens[partCached]) - t.tokens[partReread]
}

func (t *turn) name() string { return unit.Tokens(t.Turn) }

func (t *turn) label() string {
	var parts []string
	for i, key := range partKeys() {
		if t.tokens[i] > 0 {
			estimated := i != partCached && i != partUnknown
			parts = append(parts, unit.About(estimated, unit.Count(t.tokens[i]))+" "+key.Short)
		}
	}
	return strings.Join(parts, ", ")
}

func (t *turn) note() string {
	notes := []string{t.course}
	if t.broke() {
		notes = append(notes, view.Break(t.Request))
	}
	if result, bad := view.Result(t.Request); bad {
		notes = append(notes, result)
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

func (t *turn) extents(longest int64) (extents []extent) {
	var from int64
	for i, key := range partKeys() {
		if n := t.tokens[i]; n > 0 {
			piece := extent{Class: key.Class, From: percentOf(from, longest), Width: percentOf(n, longest)}
			extents = append(extents, piece)
			from += n
		}
	}
	return extents
}

func longestOf(turns []turn) (longest int64) {
	for i := range turns {
		longest = max(longest, record.Plausible(turns[i].PromptTokens).V)
	}
	return longest
}

// keysOf returns those of the parts that any turn has.
func keysOf(turns []turn) (keys []partKey) {
	for i, key := range partKeys() {
		if slices.ContainsFunc(turns, func(t turn) bool { return t.tokens[i] > 0 }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// A shape draws all the turns of a long conversation as columns, each 1 wide and up to 100 high.
type shape struct {
	Width   int
	Longest string
	Layers  []layer
	// Breaks is a path of ticks above the columns.
	Breaks string
	// From and Listed are the turns on this page.
	From, Listed int
}

type layer struct{ Class, Path string }

func shapeOf(turns []turn, from, to int) *shape {
	longest := longestOf(turns)
	s := &shape{Width: len(turns), Longest: unit.Count(longest), From: from, Listed: to - from}
	// Each layer reaches down to the axis, and those below are drawn over it. So no seam shows between columns.
	for part := promptParts - 1; part >= 0; part-- {
		var path strings.Builder
		path.WriteString("M0 100")
		for i := range turns {
			var top int64
			for _, n := range turns[i].tokens[:part+1] {
				top += n
			}
			fmt.Fprintf(&path, "V%.4gh1", 100-percentOf(top, longest))
		}
		if slices.ContainsFunc(turns, func(t turn) bool { return t.tokens[part] > 0 }) {
			s.Layers = append(s.Layers, layer{Class: partKeys()[part].Class, Path: path.String() + "V100z"})
		}
	}
	var breaks strings.Builder
	for i := range turns {
		if turns[i].broke() {
			fmt.Fprintf(&breaks, "M%d.5 -9v6", i)
		}
	}
	s.Breaks = breaks.String()
	return s
}
