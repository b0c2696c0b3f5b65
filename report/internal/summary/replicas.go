package summary

import (
	"cmp"
	"slices"

	"tacho/report/internal/perf"
	"tacho/store/record"
)

// A Standing is how one model on one machine decodes beside its replicas, like for like.
type Standing struct {
	Machine *Machine
	Model   *Model
	Rank    Rank
	// Other is the quickest replica, and Difference has its speed as Before. Both are set where the rank is Slower.
	Other *Machine
	perf.Difference
}

// A Rank is the outcome of setting a replica against the others, or why there is none.
type Rank string

// The ranks.
const (
	Slower Rank = "slower"
	// Level is not far behind the quickest.
	Level   Rank = "level"
	Unclear Rank = "unclear"
	// NoPeer is a model that no other fitted machine runs on like hardware.
	NoPeer Rank = "no_peer"
	NoFit  Rank = "no_fit"
)

// standings sets each replica against the quickest that is not known to differ in its hardware or its weights.
// A model beyond [MaxFitted] has none.
func (s *Summary) standings() (all []Standing) {
	studied := s.studied()
	for _, f := range studied {
		peers := slices.DeleteFunc(slices.Clone(studied), func(other fitted) bool {
			return other.model.Fit == nil || other == f || !f.alike(other)
		})
		all = append(all, f.standingAmong(peers))
	}
	return all
}

func (f fitted) standingAmong(peers []fitted) Standing {
	st := Standing{Machine: f.Machine, Model: f.model}
	switch {
	case f.model.Fit == nil:
		st.Rank = NoFit
		return st
	case len(peers) == 0:
		st.Rank = NoPeer
		return st
	}
	pace := func(peer fitted) float64 { return peer.model.Fit.PerToken(f.model.Fit.Usual) }
	quickest := slices.MinFunc(peers, func(a, b fitted) int { return cmp.Compare(pace(a), pace(b)) })
	if pace(quickest) > 0.95*pace(f) {
		st.Rank = Level
		return st
	}
	st.Other = quickest.Machine
	st.Difference = perf.DecodeSpeeds(quickest.model.observations, f.model.observations, f.known(f.model))
	switch {
	case st.Slower():
		st.Rank = Slower
	case st.Known && st.Low >= 0.9:
		st.Rank = Level
	default:
		st.Rank = Unclear
	}
	return st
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
