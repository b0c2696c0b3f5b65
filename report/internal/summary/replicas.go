package summary

import (
	"cmp"
	"slices"

	"tacho/report/internal/perf"
	"tacho/store/record"
)

// A Laggard is a replica that decodes more slowly than another of the same model, like for like.
type Laggard struct {
	Machine, Other *Machine
	Model          *Model
	// Difference has the other's speed as Before.
	perf.Difference
}

// laggards sets each replica against the quickest that is not known to differ in its hardware or its weights.
func (s *Summary) laggards() (all []Laggard) {
	replicas := slices.DeleteFunc(s.studied(), func(f fitted) bool { return f.model.Fit == nil })
	for _, f := range replicas {
		peers := slices.DeleteFunc(slices.Clone(replicas), func(other fitted) bool { return !f.alike(other) })
		pace := func(peer fitted) float64 { return peer.model.Fit.PerToken(f.model.Fit.Usual) }
		quickest := slices.MinFunc(peers, func(a, b fitted) int { return cmp.Compare(pace(a), pace(b)) })
		if pace(quickest) > 0.95*pace(f) {
			continue
		}
		d := perf.DecodeSpeeds(quickest.model.observations, f.model.observations, f.known(f.model))
		if d.Slower() {
			all = append(all, Laggard{Machine: f.Machine, Other: quickest.Machine, Model: f.model, Difference: d})
		}
	}
	return all
}

func (f fitted) alike(other fitted) bool {
	if f.model.Name != other.model.Name {
		return false
	}
	decisive := []record.TraitKey{record.TraitGPU, record.TraitQuantisation, record.TraitTensorParallel}
	if gpu, _ := f.Setup.Value(f.model.Name, record.TraitGPU); gpu == "" || gpu == "none" {
		decisive = append(decisive, record.TraitCPU)
	}
	unlike := f.Unlike(other.Machine, f.model.Name)
	return !slices.ContainsFunc(unlike, func(c Change) bool { return slices.Contains(decisive, c.Key) })
}

// Unlike lists the parts of a model's environment that are known on both machines and differ. From is the other's.
func (m *Machine) Unlike(other *Machine, model string) []Change {
	return other.Setup.differences(m.Setup, model)
}
