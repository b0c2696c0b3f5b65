package view

import (
	"fmt"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Chart is some series over one axis. The HTML file draws it as SVG, and the web
// UI in the browser; text formats leave it out.
type Chart struct {
	Title string `json:"title"`
	// Unit is that of the values, and XLabel names the other axis. If it is empty,
	// X is in seconds since 1970.
	Unit   string    `json:"unit"`
	XLabel string    `json:"xLabel"`
	X      []float64 `json:"x"`
	// Names, if set, label the X values. Unless those are times, they are then 0, 1, 2 and so on.
	Names  []string `json:"names"`
	Series []Series `json:"series"`
	Marks  []Mark   `json:"marks"`
	Spans  []Span   `json:"spans"`
	// LogTicks, if set, make the values' axis logarithmic, from the first to the last. X may then be uneven.
	LogTicks []float64 `json:"logTicks"`

	// A chart over time has Ticks, and the Edges of its steps in RFC 3339. They are worked out here,
	// as a browser may be in another zone, and cannot know the rules of this one.
	Ticks []Mark   `json:"ticks"`
	Edges []string `json:"edges"`
	// ZoneOffset is the zone's at the period's end, in seconds.
	ZoneOffset int `json:"zoneOffset"`
}

// A Series is a value for each X. An unknown one leaves a gap.
type Series struct {
	Name   string          `json:"name"`
	Style  Style           `json:"style"`
	Values []report.Figure `json:"values"`
	// Unit, if set, gives it a scale of its own.
	Unit string `json:"unit"`

	// Low and High are each value's range, on a logarithmic axis.
	Low  []report.Figure `json:"low"`
	High []report.Figure `json:"high"`
}

// A Style tells series apart by shape as well as by colour.
type Style string

const (
	area    Style = "area"
	line    Style = "line"
	dashed  Style = "dashed"
	dots    Style = "dots"
	bars    Style = "bars"
	badBars Style = "bad"
	// backdrop is an area behind the others, for the whole of which they are a part.
	backdrop Style = "backdrop"
	// Only the web UI draws these.
	cloud Style = "cloud"
	shade Style = "shade"
)

// restLayer is the top of a stack, for all that has no layer of its own.
const restLayer Style = "layer-rest"

// layer returns the style of a series that stands on those before it. There are [report.MaxLayers].
func layer(i int) Style { return Style(fmt.Sprint("layer-", i)) }

func (s Style) stacks() bool { return strings.HasPrefix(string(s), "layer-") }

// A Span is a shaded stretch of time.
type Span struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Kind is an incident's, and chooses the colour.
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
	// Requests is the query string that lists those that suffered, if any can be listed.
	Requests string `json:"requests"`
}

// A Mark is a labelled upright line. Detail is what its short label stands for.
type Mark struct {
	X      float64 `json:"x"`
	Label  string  `json:"label"`
	Detail string  `json:"detail"`
}

func (s *Section) chart(c Chart) {
	c.Series = slices.DeleteFunc(c.Series, func(s Series) bool {
		return !slices.ContainsFunc(s.Values, func(v report.Figure) bool { return v.Known })
	})
	if len(c.Series) > 0 {
		s.Blocks = append(s.Blocks, Block{Chart: &c})
	}
}

// histogram charts a preset's output lengths against its cap.
func histogram(p *report.Preset) Chart {
	h := p.Histogram()
	counts := func(bins []int64) (values []report.Figure) {
		for _, n := range bins {
			values = append(values, report.Figure{V: float64(n), Known: n > 0})
		}
		return values
	}
	c := Chart{
		Title:  "Output length",
		Unit:   "answers",
		XLabel: unit.About(p.Estimated, "tokens"),
		Marks:  []Mark{},
		Series: []Series{
			{Name: "Whole", Style: bars, Values: counts(h.Whole)},
			{Name: "Cut", Style: badBars, Values: counts(h.Cut)},
		},
	}
	for i := range h.Whole {
		c.X = append(c.X, (float64(i)+0.5)*float64(h.Width))
	}
	mark := func(label string, limit record.Opt[int64]) {
		if limit.Known && float64(limit.V) <= c.X[len(c.X)-1] {
			c.Marks = append(c.Marks, Mark{X: float64(limit.V), Label: label + unit.Tokens(limit)})
		} else if limit.Known {
			c.XLabel += " (" + label + unit.Tokens(limit) + " is far to the right)"
		}
	}
	mark("cap ", p.MaxTokens)
	mark("suggested "+when(p.LowerBound, "≥"), p.SuggestedMaxTokens)
	return c
}
