// Package unit writes the report's figures for people. It adds units and never
// rounds a figure again: [tacho/report.Build] has done that, once.
package unit

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tacho/store/record"
)

// Unknown stands for a figure that was not measured.
const Unknown = "–"

// Round rounds x to a number of significant digits.
func Round(x float64, digits int) float64 {
	// Going through text gives the float that prints shortest.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return rounded
}

// scaled writes x×factor without the binary noise that scaling adds.
func scaled(x, factor float64) string { return humanize.Commaf(Round(x*factor, 12)) }

// Number writes a figure and its unit, as in "1,240 tok/s".
func Number(x record.Opt[float64], unit string) string {
	if !x.Known {
		return Unknown
	}
	return strings.TrimSpace(scaled(x.V, 1) + " " + unit)
}

// Count writes a whole number.
func Count(n int64) string { return humanize.Comma(n) }

// Tokens writes a count that may be unknown.
func Tokens(n record.Opt[int64]) string {
	if !n.Known {
		return Unknown
	}
	return Count(n.V)
}

// Of writes a count with its noun, as in "1 answer" or "2,140 answers".
func Of(n int64, noun string) string { return Count(n) + " " + english.PluralWord(int(n), noun, "") }

// Percent writes a share.
func Percent(share record.Opt[float64]) string {
	if !share.Known {
		return Unknown
	}
	return scaled(share.V, 100) + "%"
}

// Millis writes a latency.
func Millis(ms record.Opt[float64]) string {
	if ms.V < 1000 {
		return Number(ms, "ms")
	}
	return scaled(ms.V, 1e-3) + " s"
}

// Duration writes a length of time in its two largest units, as in "6 d 23 h".
func Duration(seconds float64) string {
	if seconds < 59.5 {
		return scaled(Round(seconds, 2), 1) + " s"
	}
	// size is the smaller unit in seconds, and per is how many of it make the larger.
	size := int64(1)
	names := [2]string{"min", "s"}
	per := int64(60)
	switch {
	case seconds >= 23.99*3600:
		size = 3600
		per = 24
		names = [2]string{"d", "h"}
	case seconds >= 3570:
		size = 60
		names = [2]string{"h", "min"}
	}
	n := int64(math.Round(seconds / float64(size)))
	if n%per == 0 {
		return fmt.Sprintf("%d %s", n/per, names[0])
	}
	return fmt.Sprintf("%d %s %d %s", n/per, names[0], n%per, names[1])
}

// Rough writes a length of time in one unit, as in "5.6 h".
func Rough(seconds float64) string {
	switch {
	case seconds >= 5400:
		return scaled(Round(seconds/3600, 2), 1) + " h"
	case seconds >= 99.5:
		return scaled(Round(seconds/60, 2), 1) + " min"
	}
	return scaled(Round(seconds, 2), 1) + " s"
}

// Time writes a moment in the reader's zone.
func Time(t time.Time, zone *time.Location) string { return t.In(zone).Format("2006-01-02 15:04") }

// About marks an estimate.
func About(estimated bool, figure string) string {
	if estimated && figure != Unknown {
		return "~" + figure
	}
	return figure
}

// Plain makes users' text safe for a terminal: it can move no cursor and
// reverse no line.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return '�'
		}
		return r
	}, s)
}
