package config

import (
	"fmt"
	"slices"
	"strings"

	"tacho/report"
)

// An Ignore silences a finding.
type Ignore struct {
	Kind     string `key:"kind"`
	Upstream string `key:"upstream"`
	Client   string `key:"client"`
	Preset   string `key:"preset"`
	Reason   string `key:"reason"`
}

// FindingKind returns the kind of finding that text names.
func FindingKind(text string) (string, error) { return kindAmong(report.Kinds(), text) }

// ignorableKinds are those of findings, and the one alert that is no finding.
func ignorableKinds() []string { return append(report.Kinds(), "not_recording") }

func kindAmong(kinds []string, text string) (string, error) {
	kind := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "-", "_")
	if !slices.Contains(kinds, kind) {
		return "", fmt.Errorf("%q is not a kind of finding; they are %s", text, strings.Join(kinds, ", "))
	}
	return kind, nil
}

func (c *Config) checkIgnores() (err error) {
	for i := range c.Ignores {
		ig := &c.Ignores[i]
		ig.Kind, err = kindAmong(ignorableKinds(), ig.Kind)
		if err != nil {
			return c.tableError("ignore", i, "kind: "+err.Error())
		}
		if ig.Reason == "" {
			return c.tableError("ignore", i,
				`reason is missing; tell the report's readers why, like reason = "a demo box"`)
		}
	}
	return nil
}

func (c *Config) ignores() (list []report.Ignore) {
	for _, ig := range c.Ignores {
		list = append(list, report.Ignore(ig))
	}
	return list
}
