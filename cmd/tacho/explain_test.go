package main

import (
	"encoding/csv"
	"os"
	"regexp"
	"strings"
	"testing"

	"tacho/docs"
	"tacho/report"
)

func TestTheManualsCommandsAndMetricsExist(t *testing.T) {
	manual := strings.Join(strings.Fields(docs.Findings), " ")
	lines := regexp.MustCompile("`tacho ([^`]+)`").FindAllStringSubmatch(manual, -1)
	if len(lines) < len(report.Kinds()) {
		t.Fatalf("it has only %d commands", len(lines))
	}
	for _, line := range lines {
		words := csv.NewReader(strings.NewReader(line[1]))
		words.Comma = ' '
		cmd, args, err := rootCommand().Find(must(words.Read()))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("%s: %v", line[0], err)
		}
	}
	for _, kind := range regexp.MustCompile(`--fail-on (\w+)`).FindAllStringSubmatch(manual, -1) {
		contains(t, manual, "## "+kind[1]+" ")
	}
	compared := string(must(os.ReadFile("../../testdata/golden/compare.json")))
	for _, metric := range regexp.MustCompile("`(\\w+_(?:ms|rate|share|tok_s|1k_tokens))`").FindAllStringSubmatch(manual, -1) {
		contains(t, compared, `"`+metric[1]+`"`)
	}
}

func TestExplain(t *testing.T) {
	u := newUser(t)
	entry := u.do("explain saturated")
	contains(t, entry, "--max-num-seqs", "OLLAMA_NUM_PARALLEL")
	if strings.Contains(entry, "cold_starts") || strings.Contains(entry, ".md") {
		t.Errorf("it prints more than the entry's words: %s", entry)
	}
	fitsATerminal(t, u.do("explain"))
	u.fails("explain saturate", 2, `"saturate"`, "saturated")
}

func TestHelpShowsSwitchesBare(t *testing.T) {
	root := rootCommand()
	for _, cmd := range append(root.Commands(), root) {
		cmd.InitDefaultHelpFlag()
		if usage := cmd.UsageString(); strings.Contains(usage, "[=true") || strings.Contains(usage, "default false") {
			t.Error(usage)
		}
	}
}
