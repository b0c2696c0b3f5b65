package exchange

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A DecimalMark is what stands before a number's fraction. It is 0 if that is not known.
type DecimalMark byte

// The marks.
const (
	DecimalPoint DecimalMark = '.'
	DecimalComma DecimalMark = ','
)

func (m DecimalMark) other() DecimalMark {
	if m == DecimalPoint {
		return DecimalComma
	}
	return DecimalPoint
}

// numbers reads a table's numbers. One that can be read in only one way shows how to read the rest.
type numbers struct {
	decimal DecimalMark
	// told is set if the user gave decimal.
	told bool
	// pointLikely is set where commas part the cells, as programs write them.
	pointLikely bool
}

var (
	// Groups may also be India's, as in 12,34,567.
	withPoint = regexp.MustCompile(`^[+-]?(\d*|[1-9]\d{0,2}([, '’\x{a0}\x{202f}]\d{2,3})*[, '’\x{a0}\x{202f}]\d{3})` +
		`(\.\d*)?([eE][+-]?\d+)?$`)
	swapMarks  = strings.NewReplacer(".", ",", ",", ".")
	dropGroups = strings.NewReplacer(",", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	onlyDigits = regexp.MustCompile(`^\d+$`)
	// scientific is how a spreadsheet shortens a long run of digits.
	scientific = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)
)

// plainWith returns text as Go writes numbers, or nothing if it is none with that mark.
func plainWith(mark DecimalMark, text string) string {
	if mark == DecimalComma {
		text = swapMarks.Replace(text)
	}
	if !withPoint.MatchString(text) {
		return ""
	}
	text = dropGroups.Replace(text)
	if _, err := strconv.ParseFloat(text, 64); err != nil {
		return ""
	}
	return text
}

// plain returns a cell's number as Go writes it. whole says that it is a count.
func (n *numbers) plain(text string, whole bool) (string, error) {
	if onlyDigits.MatchString(text) {
		return text, nil
	}
	point := plainWith(DecimalPoint, text)
	comma := plainWith(DecimalComma, text)
	var mark DecimalMark
	switch {
	case point == "" && comma == "":
		return "", fmt.Errorf("%s is not a number; correct it, or leave it empty if unknown", shown(text))
	case point == comma:
		return point, nil
	case comma == "":
		mark = DecimalPoint
	case point == "":
		mark = DecimalComma
	default:
		return n.choose(text, whole, point, comma)
	}
	n.decimal = cmp.Or(n.decimal, mark)
	switch {
	case mark == n.decimal:
		return cmp.Or(point, comma), nil
	case n.told:
		return "", fmt.Errorf("%s is no number with the decimal mark %q; check --decimal", shown(text), n.decimal)
	}
	return "", fmt.Errorf("%s has the decimal mark %q, and other numbers %q; write them all one way",
		shown(text), mark, n.decimal)
}

// choose is for such as 1,234, whose one mark has three digits after it.
func (n *numbers) choose(text string, whole bool, point, comma string) (string, error) {
	written := DecimalMark(text[strings.IndexAny(text, ".,")])
	mark := n.decimal
	switch {
	case mark != 0:
	case written == DecimalPoint && n.pointLikely:
		mark = DecimalPoint
	case whole && !strings.HasSuffix(text, "000"):
		n.decimal = written.other()
		mark = n.decimal
	default:
		return "", fmt.Errorf("%s could be %s or %s; add --decimal point or --decimal comma", shown(text), point, comma)
	}
	if mark == DecimalComma {
		return comma, nil
	}
	return point, nil
}
