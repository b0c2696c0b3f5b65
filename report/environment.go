package report

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"tacho/report/internal/summary"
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
func TraitKeys() []record.TraitKey { return summary.TraitKeys() }

// maxEnvironments is the most models of one upstream that are described.
const maxEnvironments = 20

func newEnvironments(machines []*summary.Machine) []Environment {
	out := []Environment{}
	for _, m := range machines {
		if len(m.Models) == 0 {
			out = append(out, newEnvironment(m.Setup, m.Name, ""))
		}
		for _, model := range m.Models[:min(len(m.Models), maxEnvironments)] {
			out = append(out, newEnvironment(m.Setup, m.Name, model.Name))
		}
	}
	return out
}

func newEnvironment(setup summary.Setup, upstream, model string) Environment {
	e := Environment{
		Upstream:   upstream,
		Values:     map[record.TraitKey]*string{},
		Configured: []record.TraitKey{},
		Overruled:  map[record.TraitKey]string{},
		Missing:    []record.TraitKey{},
	}
	gpu, _ := setup.Value(model, record.TraitGPU)
	for _, key := range TraitKeys() {
		value, origin := setup.Value(model, key)
		e.Values[key] = nil
		if value != "" {
			e.Values[key] = &value
		} else if slices.Contains(summary.NeededTraits(), key) && appliesTo(gpu, key) {
			e.Missing = append(e.Missing, key)
		}
		if origin == record.Configured {
			e.Configured = append(e.Configured, key)
		}
		probed := setup.From(record.Probed, model, key)
		if summary.Differs(key, probed, value) && !strings.EqualFold(probed, value) {
			e.Overruled[key] = probed
		}
	}
	return e
}

var withoutCUDA = regexp.MustCompile(`(?i)\b(amd|radeon|instinct|mi\d+[ax]?|rx ?\d{3,4}|apple|intel)\b`)

// appliesTo reports whether a machine with a GPU of that name has such a trait at all.
func appliesTo(gpu string, key record.TraitKey) bool {
	switch key {
	case record.TraitCUDA:
		return gpu != "none" && !withoutCUDA.MatchString(gpu)
	case record.TraitPowerLimit, record.TraitDriver:
		return gpu != "none"
	}
	return true
}

func newChange(c summary.Change) Change { return Change(c) }
