package probe

import (
	"maps"
	"regexp"
	"time"

	"tacho/store/record"
)

// Traits lists the picture for storing. fingerprint gives the latest in a
// model's replies, which on vLLM follows its whole configuration.
func (s *Server) Traits(upstream string, fingerprint func(model string) string) []record.Trait {
	now := time.Now()
	var traits []record.Trait
	for _, name := range s.Loaded() {
		m := s.Models[name]
		own := record.Traits{}
		maps.Copy(own, m.Traits)
		if seen := fingerprint(s.usedAs(name)); seen != "" && m.Runtime == record.VLLM {
			own[record.TraitFingerprint] = seen
			if own[record.TraitTensorParallel] == "" {
				own[record.TraitTensorParallel] = tensorParallel(seen)
			}
		}
		traits = append(traits, own.List(now, upstream, m.Name, record.Probed)...)
	}
	whole := record.Traits{
		record.TraitRuntime: string(s.Runtime),
		record.TraitVersion: s.Version,
		record.TraitModel:   s.sole,
	}
	return append(traits, whole.List(now, upstream, "", record.Probed)...)
}

// parallelism finds the first of the sizes in vllm-0.33.0-tp2-dp4-1a2b3c4d.
var parallelism = regexp.MustCompile(`^vllm-.*?-(?:tp(\d+)|pp\d+|dp\d+|ep)-`)

// tensorParallel reads the size in a fingerprint, or is empty. vLLM leaves out a
// size of 1, but in its "hash" mode every size. So only another size proves a 1.
func tensorParallel(fingerprint string) string {
	match := parallelism.FindStringSubmatch(fingerprint)
	switch {
	case match == nil:
		return ""
	case match[1] == "":
		return "1"
	}
	return match[1]
}
