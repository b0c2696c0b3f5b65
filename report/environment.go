package report

import (
	"cmp"
	"slices"
	"strconv"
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

// value prefers what was probed, and then what is the model's own.
func (s setup) value(model string, key record.TraitKey) (string, record.Origin) {
	if key == record.TraitModel && model != "" {
		return model, record.Probed
	}
	// A server that runs one model may answer under any name.
	sole := s[traitID{"", record.TraitModel, record.Probed}]
	if _, probed := s[traitID{model, record.TraitContext, record.Probed}]; probed {
		sole = ""
	}
	for _, origin := range [...]record.Origin{record.Probed, record.Configured} {
		for _, owner := range [...]string{model, sole, ""} {
			if value := s[traitID{owner, key, origin}]; value != "" {
				return value, origin
			}
		}
	}
	return "", ""
}

func (s setup) number(model string, key record.TraitKey) record.Opt[int64] {
	value, _ := s.value(model, key)
	n, err := strconv.ParseInt(value, 10, 64)
	return record.Opt[int64]{V: n, Known: err == nil && n > 0}
}

// differences lists the keys that are known in both setups and differ.
func (s setup) differences(later setup, model string) (changes []Change) {
	for _, key := range TraitKeys() {
		from, _ := s.value(model, key)
		if to, _ := later.value(model, key); from != to && from != "" && to != "" {
			changes = append(changes, Change{Key: key, From: from, To: to})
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
	e := Environment{upstream, map[record.TraitKey]*string{}, []record.TraitKey{}, []record.TraitKey{}}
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
