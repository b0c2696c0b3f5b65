package prefix

import (
	"bytes"
	"iter"
	"slices"
)

// maxDepth keeps what walks a document from overflowing the stack.
const maxDepth = 64

// A document is an index of some JSON, made in one pass. gjson reads a text again at each level
// of nesting and allocates each string, which for a long prompt costs more than forwarding it.
//
// It does not validate: the server does, and a prompt that it rejects fills no cache.
type document struct {
	raw   []byte
	nodes []node
}

// A node is a value or a key. Its descendants follow it, up to next.
type node struct{ start, end, next int32 }

// A value is a place in a document. The zero value is one that is absent.
type value struct {
	doc *document
	at  int32
}

// parse returns the zero value for JSON that is unbalanced, too deep, or too dense to index in
// twice its size.
func (d *document) parse(raw []byte) value {
	d.raw = raw
	d.nodes = d.nodes[:0]
	open := make([]int, 0, maxDepth)
	for i := 0; i < len(raw) && len(d.nodes) < len(raw)/6+4096; {
		start := i
		switch raw[i] {
		case ' ', '\t', '\r', '\n', ',', ':':
			i++
			continue
		case '{', '[':
			if i = endOfNumbers(raw, i); i == start {
				if len(open) == maxDepth {
					return value{}
				}
				open = append(open, len(d.nodes))
				i++
			}
			d.add(start, i)
		case '}', ']':
			if len(open) == 0 {
				return value{}
			}
			i++
			closed := &d.nodes[open[len(open)-1]]
			closed.end = int32(i)
			closed.next = int32(len(d.nodes))
			open = open[:len(open)-1]
		case '"':
			if i = endOfString(raw, i); i < 0 {
				return value{}
			}
			d.add(start, i)
		default:
			i = endOfWord(raw, i)
			d.add(start, i)
		}
		if len(open) == 0 {
			return value{doc: d}.unlessFollowedBy(raw[i:])
		}
	}
	return value{}
}

func (v value) unlessFollowedBy(rest []byte) value {
	if len(bytes.TrimSpace(rest)) > 0 {
		return value{}
	}
	return v
}

func (d *document) add(start, end int) {
	d.nodes = append(d.nodes, node{start: int32(start), end: int32(end), next: int32(len(d.nodes) + 1)})
}

// endOfNumbers returns start unless a list of token ids begins there, which is kept as one node.
func endOfNumbers(raw []byte, start int) int {
	digits := false
	for i := start + 1; raw[start] == '[' && i < len(raw); i++ {
		switch b := raw[i]; {
		case b >= '0' && b <= '9':
			digits = true
		case b == ']' && digits:
			return i + 1
		case b != ',' && b > ' ':
			return start
		}
	}
	return start
}

func endOfString(raw []byte, start int) int {
	for i := start + 1; ; i++ {
		n := bytes.IndexByte(raw[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		if !isEscaped(raw, i) {
			return i + 1
		}
	}
}

func endOfWord(raw []byte, i int) int {
	for i < len(raw) && raw[i] > ' ' && raw[i] != ',' && raw[i] != '}' && raw[i] != ']' {
		i++
	}
	return i
}

func (v value) raw() []byte {
	if v.doc == nil {
		return nil
	}
	n := v.doc.nodes[v.at]
	return v.doc.raw[n.start:n.end]
}

// kind is the value's first byte, and 0 if it is absent or null.
func (v value) kind() byte {
	if v.doc == nil {
		return 0
	}
	if first := v.doc.raw[v.doc.nodes[v.at].start]; first != 'n' {
		return first
	}
	return 0
}

func (v value) exists() bool { return v.kind() != 0 }

func (v value) or(other value) value {
	if v.exists() {
		return v
	}
	return other
}

// word is a string with its escapes, for comparing with keys and roles, which have none.
func (v value) word() []byte {
	if v.kind() != '"' {
		return nil
	}
	raw := v.raw()
	return raw[1 : len(raw)-1]
}

// holdsNumbers reports whether v is a list of whole numbers, which has no items.
func (v value) holdsNumbers() bool {
	return v.kind() == '[' && endOfNumbers(v.raw(), 0) > 0
}

// items yields an array's elements.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if v.kind() != '[' {
			return
		}
		nodes := v.doc.nodes
		for at := v.at + 1; at < nodes[v.at].next && yield(value{doc: v.doc, at: at}); {
			at = nodes[at].next
		}
	}
}

// fields yields an object's keys and values.
func (v value) fields() iter.Seq2[value, value] {
	return func(yield func(key, v value) bool) {
		if v.kind() != '{' {
			return
		}
		nodes := v.doc.nodes
		for at := v.at + 1; at+1 < nodes[v.at].next; at = nodes[at+1].next {
			if !yield(value{doc: v.doc, at: at}, value{doc: v.doc, at: at + 1}) {
				return
			}
		}
	}
}

// get lets the last of two equal keys win, as the servers do.
func (v value) get(name string) (found value) {
	for key, field := range v.fields() {
		if string(key.word()) == name {
			found = field
		}
	}
	return found
}

// appendJSON appends v in one spelling, without spaces or cache marks.
func (v value) appendJSON(to []byte, sortKeys bool) []byte {
	switch {
	case v.kind() == '"':
		return append(v.appendSpelled(append(to, '"')), '"')
	case v.holdsNumbers():
		for word := range bytes.FieldsSeq(v.raw()) {
			to = append(to, word...)
		}
		return to
	case v.kind() == '[':
		to = append(to, '[')
		for item := range v.items() {
			to = append(item.appendJSON(to, sortKeys), ',')
		}
		return append(to, ']')
	case v.kind() == '{':
		return v.appendObject(to, sortKeys)
	}
	return append(to, v.raw()...)
}

func (v value) appendObject(to []byte, sortKeys bool) []byte {
	keys := make([]value, 0, 8)
	for key := range v.fields() {
		if string(key.word()) != "cache_control" {
			keys = append(keys, key)
		}
	}
	if sortKeys {
		slices.SortFunc(keys, func(a, b value) int { return bytes.Compare(a.raw(), b.raw()) })
	}
	to = append(to, '{')
	for _, key := range keys {
		to = append(key.appendJSON(to, false), ':')
		to = append(value{doc: v.doc, at: key.at + 1}.appendJSON(to, sortKeys), ',')
	}
	return append(to, '}')
}
