package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tacho/store/record"
)

// An Environment is what one model ran on at the end of the period.
type Environment struct {
	Upstream string `json:"upstream"`
	// Values has every key; one that is not known is null.
	Values map[record.TraitKey]*string `json:"values"`
	// Configured are the keys whose values come from the settings, not a probe.
	Configured []record.TraitKey `json:"configured"`
	// Overruled are the values that a probe found where the settings say otherwise.
	Overruled map[record.TraitKey]string `json:"overruled"`
	// Missing are the keys that a figure cannot be checked without.
	Missing []record.TraitKey `json:"missing"`
}

// A Change is a part of the environment taking a new value.
type Change struct {
	At       time.Time       `json:"at"`
	Upstream string          `json:"upstream"`
	Model    string          `json:"model"`
	Key      record.TraitKey `json:"key"`
	From     string          `json:"from"`
	To       string          `json:"to"`
}

// TraitKeys lists the parts of an environment in the order that they are shown.
func TraitKeys() []record.TraitKey {
	return append(neededKeys(), record.TraitSpeculative, record.TraitTensorParallel, record.TraitFingerprint)
}

func neededKeys() []record.TraitKey {
	return []record.TraitKey{record.TraitGPU, record.TraitPowerLimit, record.TraitCPU, record.TraitRAM, record.TraitDriver,
		record.TraitCUDA, record.TraitOS, record.TraitRuntime, record.TraitVersion, record.TraitModel,
		record.TraitQuantisation, record.TraitContext, record.TraitBatchLimit}
}

type traitID struct {
	model  string
	key    record.TraitKey
	origin record.Origin
}

// A setup is one upstream's traits at one moment.
type setup map[traitID]string

func (d *dataset) setupAt(upstream string, at time.Time) setup {
	s := setup{}
	for _, t := range d.facts.Traits {
		if t.Upstream == upstream && !t.At.After(at) {
			s[traitID{t.Model, t.Key, t.Origin}] = t.Value
		}
	}
	// Today's settings stand in for what was never stored, as for imported rows.
	for model, traits := range d.opts.upstream(upstream).Traits {
		for key, value := range traits {
			id := traitID{model, key, record.Configured}
			s[id] = cmp.Or(s[id], value)
		}
	}
	return s
}

// knows reports whether a probe has described a model of that name.
func (s setup) knows(model string) bool {
	for _, key := range TraitKeys() {
		if _, probed := s[traitID{model, key, record.Probed}]; probed && key != record.TraitFingerprint {
			return true
		}
	}
	return false
}

// loaded is the model that a name leads to.
func (s setup) loaded(model string) string {
	if target := s[traitID{model, record.TraitModel, record.Probed}]; target != "" {
		return target
	}
	if s.knows(model) {
		return model
	}
	// A server that runs one model may answer under any name.
	return cmp.Or(s[traitID{"", record.TraitModel, record.Probed}], model)
}

// from returns what one origin says, preferring what is the model's own.
func (s setup) from(origin record.Origin, model string, key record.TraitKey) string {
	if key == record.TraitModel && model != "" {
		switch {
		case origin == record.Configured:
			return ""
		case s.knows(model):
			return model
		}
		return s.loaded(model)
	}
	own := s[traitID{model, key, origin}]
	return cmp.Or(own, s[traitID{s.loaded(model), key, origin}], s[traitID{"", key, origin}])
}

// origins are in order of precedence. Settings are how a user corrects a probe.
func origins() []record.Origin { return []record.Origin{record.Configured, record.Probed} }

func (s setup) value(model string, key record.TraitKey) (string, record.Origin) {
	for _, origin := range origins() {
		if value := s.from(origin, model, key); value != "" {
			return value, origin
		}
	}
	return "", ""
}

func (s setup) number(model string, key record.TraitKey) record.Opt[int64] {
	value, _ := s.value(model, key)
	n, err := strconv.ParseInt(value, 10, 64)
	return record.Opt[int64]{V: n, Known: err == nil && n > 0}
}

// differences lists the keys that are known in both setups and differ. Each origin
// is compared with itself: a setting that corrects a probe changes no server, and
// one that was left behind does not hide a change.
func (s setup) differences(later setup, model string) (changes []Change) {
	for _, key := range TraitKeys() {
		for _, origin := range origins() {
			from := s.from(origin, model, key)
			to := later.from(origin, model, key)
			if from != to && from != "" && to != "" {
				changes = append(changes, Change{Key: key, From: from, To: to})
				break
			}
		}
	}
	return changes
}

// maxEnvironments is the most models of one upstream that are described.
const maxEnvironments = 20

func (d *dataset) environments(uses []Utilization) []Environment {
	out := []Environment{}
	for _, u := range uses {
		if len(u.Models) == 0 {
			out = append(out, u.machine.setup.describe(u.Upstream, ""))
		}
		for _, use := range u.Models[:min(len(u.Models), maxEnvironments)] {
			out = append(out, u.machine.setup.describe(u.Upstream, use.Model))
		}
	}
	return out
}

func (s setup) describe(upstream, model string) Environment {
	e := Environment{
		Upstream:   upstream,
		Values:     map[record.TraitKey]*string{},
		Configured: []record.TraitKey{},
		Overruled:  map[record.TraitKey]string{},
		Missing:    []record.TraitKey{},
	}
	gpu, _ := s.value(model, record.TraitGPU)
	for _, key := range TraitKeys() {
		value, origin := s.value(model, key)
		ofGPU := key == record.TraitPowerLimit || key == record.TraitDriver || key == record.TraitCUDA
		if e.Values[key] = nil; value != "" {
			e.Values[key] = &value
		} else if slices.Contains(neededKeys(), key) && (!ofGPU || gpu != "none") {
			e.Missing = append(e.Missing, key)
		}
		if origin == record.Configured {
			e.Configured = append(e.Configured, key)
		}
		if probed := s.from(record.Probed, model, key); probed != "" && !strings.EqualFold(probed, value) {
			e.Overruled[key] = probed
		}
	}
	return e
}

// changes lists those in the period. Learning or losing a value is no change.
func (d *dataset) changes() []Change {
	out := []Change{}
	known := map[string]setup{}
	for _, t := range d.facts.Traits {
		if known[t.Upstream] == nil {
			known[t.Upstream] = setup{}
		}
		id := traitID{t.Model, t.Key, t.Origin}
		was := known[t.Upstream][id]
		known[t.Upstream][id] = cmp.Or(t.Value, was)
		if was != "" && t.Value != "" && t.Value != was && d.span.Contains(t.At) && t.Key != record.TraitAddress {
			out = append(out, Change{t.At, t.Upstream, t.Model, t.Key, was, t.Value})
		}
	}
	return out
}
