package prefix

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// unescaped maps the letter after a backslash to the byte that it stands for.
const unescaped = "a\bcde\fghijklm\nopq\rs\t"

// appendText appends a string's text, without its escapes. Source code has one every few bytes,
// so it copies eight at a time and steps back, which is quicker than searching for each.
func (v value) appendText(to []byte) []byte {
	const ones = 0x0101010101010101
	from := v.word()
	if bytes.IndexByte(from, '\\') < 0 {
		return append(to, from...)
	}
	end := len(to)
	to = slices.Grow(to, len(from))[:end+len(from)]
	for i := 0; i < len(from); {
		if i+8 <= len(from) && end+8 <= len(to) {
			eight := binary.LittleEndian.Uint64(from[i:])
			binary.LittleEndian.PutUint64(to[end:], eight)
			x := eight ^ ones*'\\'
			plain := bits.TrailingZeros64((x-ones)&^x&(ones<<7)) / 8
			i += plain
			end += plain
			if plain == 8 {
				continue
			}
		}
		b := from[i]
		i++
		if b == '\\' && i < len(from) {
			b = from[i]
			i++
			if b == 'u' {
				text, rest := appendCodePoint(to[:end], from[i:])
				end = len(text)
				i = len(from) - len(rest)
				to = slices.Grow(text, len(rest))[:end+len(rest)]
				continue
			}
			if letter := int(b - 'a'); letter < len(unescaped) {
				b = unescaped[letter]
			}
		}
		to[end] = b
		end++
	}
	return to[:end]
}

// appendCodePoint decodes what follows a \u.
func appendCodePoint(to, escaped []byte) (text, rest []byte) {
	r, rest := cutHex(escaped)
	if utf16.IsSurrogate(r) && bytes.HasPrefix(rest, []byte(`\u`)) {
		low, after := cutHex(rest[2:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return utf8.AppendRune(to, pair), after
		}
	}
	return utf8.AppendRune(to, r), rest
}

func cutHex(text []byte) (r rune, rest []byte) {
	size := min(4, len(text))
	n, _ := strconv.ParseUint(string(text[:size]), 16, 16) // the server refuses a bad one
	return rune(n), text[size:]
}
