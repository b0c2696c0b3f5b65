package prefix

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters that have an escape of one letter, and those letters. The slash has one too, which few encoders use.
const (
	shortEscaped = "\"\\\b\f\n\r\t"
	shortLetters = `"\bfnrt`
)

// unescaped maps the letter after a backslash to the byte that it stands for.
const unescaped = "a\bcde\fghijklm\nopq\rs\t"

// appendText appends a string's text, without its escapes. Source code has one every few bytes,
// so it copies eight at a time and steps back, which is quicker than searching for each.
func (v value) appendText(to []byte) []byte {
	from := v.word()
	if bytes.IndexByte(from, '\\') < 0 {
		return append(to, from...)
	}
	for len(from) > 0 {
		if len(from) >= 8 {
			eight := binary.LittleEndian.Uint64(from)
			plain := bits.TrailingZeros64(zeroBytes(eight^eachByte*'\\')) / 8
			to = binary.LittleEndian.AppendUint64(to, eight)[:len(to)+plain]
			from = from[plain:]
			if plain == 8 {
				continue
			}
		}
		if from[0] != '\\' {
			to = append(to, from[0])
			from = from[1:]
			continue
		}
		var r rune
		r, from = cutEscape(from[1:])
		to = utf8.AppendRune(to, r)
	}
	return to
}

// appendSpelled appends a string in one spelling: with the escapes of one letter, and no others. That
// compares as its text does. Source code has such an escape every few bytes, and undoing them all
// would cost as much as forwarding the request.
func (v value) appendSpelled(to []byte) []byte {
	for from := v.word(); ; {
		at := nextOptionalEscape(from)
		if at < 0 {
			return append(to, from...)
		}
		to = append(to, from[:at]...)
		var r rune
		r, from = cutEscape(from[at+1:])
		if short := strings.IndexRune(shortEscaped, r); short >= 0 {
			to = append(to, '\\', shortLetters[short])
		} else {
			to = utf8.AppendRune(to, r)
		}
	}
}

// nextOptionalEscape returns the offset of the first \u or \/, or -1.
func nextOptionalEscape(text []byte) int {
	at := bytes.IndexByte(text, '\\')
	for at >= 0 && at+1 < len(text) {
		at += skipUsualEscapes(text[at:])
		if at+1 < len(text) && (text[at+1] == 'u' || text[at+1] == '/') && isEscaped(text, at+1) {
			return at
		}
		at++
	}
	return -1
}

// skipUsualEscapes returns how many bytes at the start of text surely begin no \u or \/. Those two
// are the only escapes whose letter is an odd byte, which is quick to test at sixteen places at once.
func skipUsualEscapes(text []byte) int {
	rest := text
	for ; len(rest) > 16; rest = rest[16:] {
		if found := oddAfterBackslash((*[9]byte)(rest)); found != 0 {
			return len(text) - len(rest) + bits.TrailingZeros64(found)/8
		}
		if found := oddAfterBackslash((*[9]byte)(rest[8:])); found != 0 {
			return len(text) - len(rest) + 8 + bits.TrailingZeros64(found)/8
		}
	}
	return len(text) - len(rest)
}

func oddAfterBackslash(nine *[9]byte) uint64 {
	evenNext := ^binary.LittleEndian.Uint64(nine[1:]) & eachByte
	return zeroBytes(binary.LittleEndian.Uint64(nine[:8]) ^ eachByte*'\\' | evenNext)
}

// eachByte times a byte is eight of it.
const eachByte = 0x0101010101010101

// zeroBytes sets the top bit of each of eight bytes that is zero, and sometimes of one after such a byte.
func zeroBytes(eight uint64) uint64 { return (eight - eachByte) &^ eight & (eachByte << 7) }

// isEscaped reports whether an odd number of backslashes comes before text[at].
func isEscaped(text []byte, at int) bool {
	slashes := 0
	for slashes < at && text[at-1-slashes] == '\\' {
		slashes++
	}
	return slashes%2 == 1
}

// cutEscape decodes what follows a backslash.
func cutEscape(escape []byte) (r rune, rest []byte) {
	if len(escape) == 0 {
		return utf8.RuneError, nil
	}
	if escape[0] != 'u' {
		if letter := int(escape[0] - 'a'); letter < len(unescaped) {
			return rune(unescaped[letter]), escape[1:]
		}
		return rune(escape[0]), escape[1:]
	}
	r, rest = cutHex(escape[1:])
	if utf16.IsSurrogate(r) && bytes.HasPrefix(rest, []byte(`\u`)) {
		low, after := cutHex(rest[2:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, after
		}
	}
	return r, rest
}

func cutHex(text []byte) (r rune, rest []byte) {
	size := min(4, len(text))
	n, _ := strconv.ParseUint(string(text[:size]), 16, 16) // the server refuses a bad one
	return rune(n), text[size:]
}

// trimSpelledSpace is bytes.TrimSpace for what appendSpelled gives.
func trimSpelledSpace(text []byte) []byte {
	isSpace := func(letter byte) bool { return strings.IndexByte("fnrt", letter) >= 0 }
	for {
		text = bytes.TrimSpace(text)
		switch last := len(text) - 1; {
		case last > 0 && text[0] == '\\' && isSpace(text[1]):
			text = text[2:]
		case last > 0 && isSpace(text[last]) && isEscaped(text, last):
			text = text[:last-1]
		default:
			return text
		}
	}
}
