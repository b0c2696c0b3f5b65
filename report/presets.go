package report

import (
	"slices"
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A Preset is a client's settings for one purpose: the requests with one
// X-Tacho-Preset header, or else with one client, model, cap and thinking setting.
type Preset struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Label is the name with as much as tells it from other presets.
	Label    string `json:"label"`
	Header   string `json:"header,omitempty"`
	Upstream string `json:"upstream"`
	Client   string `json:"client"`
	Model    string `json:"model"`
	Settings
	Lengths
	ByInput []InputBand `json:"by_input"`

	// Before is what these settings replaced, with its requests of this period and the last.
	Before *Settings `json:"before"`
	// Replaced is set for settings that are no longer in use.
	Replaced bool `json:"replaced"`
	// ReplacedBy is the id of the preset that took over from them.
	ReplacedBy string `json:"replaced_by,omitempty"`
	Deliberate bool   `json:"deliberate"`
	Test       bool   `json:"test"`

	from *summary.Preset
}

func newPreset(p *summary.Preset) Preset {
	out := Preset{
		ID:         p.ID,
		Name:       p.Name,
		Label:      p.Label,
		Header:     p.Header,
		Upstream:   p.Upstream,
		Client:     p.Sender,
		Model:      p.Target,
		Settings:   newSettings(p.Settings),
		Lengths:    newLengths(&p.Lengths),
		ByInput:    listOf(p.ByInput(), newInputBand),
		Replaced:   p.Replaced,
		Deliberate: p.Deliberate,
		Test:       p.Test,
		from:       p,
	}
	if p.Successor != nil {
		out.ReplacedBy = p.Successor.ID
	}
	if p.Before != nil {
		out.Before = new(newSettings(p.Before))
	}
	return out
}

// Preset returns the preset with that id, or nil.
func (r *Report) Preset(id string) *Preset {
	if i := slices.IndexFunc(r.Presets, func(p Preset) bool { return p.ID == id }); i >= 0 {
		return &r.Presets[i]
	}
	return nil
}

// Settings are a cap and a thinking setting, and how answers fared under them.
type Settings struct {
	MaxTokens record.Opt[int64] `json:"max_tokens"`
	// CapState is "set", "none", "unknown", or "varies" for caps computed per request.
	CapState record.CapState `json:"cap_state"`
	Thinking string          `json:"thinking"`
	From     time.Time       `json:"from"`
	To       time.Time       `json:"to"`
	Requests int64           `json:"requests"`
	CutRate
	CappedRate Figure      `json:"capped_rate"`
	Latency    Percentiles `json:"latency"`
}

// CapVaries is the cap state of a preset whose caps differ between requests.
const CapVaries = record.CapVaries

func newSettings(s *summary.Settings) Settings {
	starts := s.Requests.Starts().Span()
	cuts := s.Requests.Cuts()
	return Settings{
		MaxTokens:  s.MaxTokens(),
		CapState:   s.Cap.State,
		Thinking:   s.Thinking,
		From:       starts.From,
		To:         starts.To,
		Requests:   s.Requests.Count(),
		CutRate:    newCutRate(cuts),
		CappedRate: figure.Share(cuts.Rate()),
		Latency:    newPercentiles(s.Requests.Succeeded().Latency()),
	}
}
