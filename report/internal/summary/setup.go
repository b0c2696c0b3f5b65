package summary

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"tacho/store/record"
)

// NeededTraits are those that a figure cannot be checked without.
func NeededTraits() []record.TraitKey {
	return []record.TraitKey{
		record.TraitGPU, record.TraitPowerLimit, record.TraitCPU, record.TraitRAM, record.TraitDriver,
		record.TraitCUDA, record.TraitOS, record.TraitRuntime, record.TraitVersion, record.TraitModel,
		record.TraitQuantisation, record.TraitContext, record.TraitBatchLimit,
	}
}

// TraitKeys lists the parts of an environment in the order that they are shown.
func TraitKeys() []record.TraitKey {
	return append(NeededTraits(), record.TraitKVTokens, record.TraitTokenBudget, record.TraitSpeculative,
		record.TraitTensorParallel, record.TraitWeightsOnCPU, record.TraitFingerprint)
}

// kvWobble is the ratio within which two sizes of a KV cache count as one. A server gives its cache
// what memory is free as it starts, which moves with its compile cache and its neighbours.
const kvWobble = 1.25

// Differs reports whether going from one value to another makes the environment another. Learning or
// losing a value does not. Nor do the speed limit's inputs: they describe a GPU and a model, whose own
// keys show a change, and are edited to correct an assumption.
func Differs(key record.TraitKey, from, to string) bool {
	if from == "" || to == "" || from == to {
		return false
	}
	switch key {
	case record.TraitAddress, record.TraitBandwidth, record.TraitWeights, record.TraitActiveShare, record.TraitExperts:
		return false
	case record.TraitKVTokens:
		was := positive(from).V
		now := positive(to).V
		return max(was, now) > kvWobble*min(was, now)
	default:
		return true
	}
}

// positive reads a number above 0.
func positive(text string) Value {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0 && n <= record.MaxCount) {
		return Value{}
	}
	return record.Some(n)
}

type traitID struct {
	model  string
	key    record.TraitKey
	origin record.Origin
}

// A Setup is one upstream's traits at one moment.
type Setup map[traitID]string

// A Change is a part of the environment taking a new value.
type Change struct {
	At              time.Time
	Upstream, Model string
	Key             record.TraitKey
	From, To        string
}

func (s Setup) probed(model string, key record.TraitKey) (value string, ok bool) {
	value, ok = s[traitID{model: model, key: key, origin: record.Probed}]
	return value, ok
}

// knows reports whether a probe has described a model of that name.
func (s Setup) knows(model string) bool {
	return slices.ContainsFunc(TraitKeys(), func(key record.TraitKey) bool {
		_, probed := s.probed(model, key)
		return probed && key != record.TraitFingerprint
	})
}

// loaded is the model that a name leads to.
func (s Setup) loaded(model string) string {
	if target, _ := s.probed(model, record.TraitModel); target != "" {
		return target
	}
	if s.knows(model) {
		return model
	}
	// A server that runs one model may answer under any name.
	sole, _ := s.probed("", record.TraitModel)
	return cmp.Or(sole, model)
}

// From returns what one origin says, preferring what is the model's own.
func (s Setup) From(origin record.Origin, model string, key record.TraitKey) string {
	if key == record.TraitModel && model != "" {
		switch {
		case origin == record.Configured:
			return ""
		case s.knows(model):
			return model
		}
		return s.loaded(model)
	}
	of := func(owner string) string { return s[traitID{model: owner, key: key, origin: origin}] }
	return cmp.Or(of(model), of(s.loaded(model)), of(""))
}

// origins are in order of precedence. Settings are how a user corrects a probe.
func origins() []record.Origin { return []record.Origin{record.Configured, record.Probed} }

// Value is empty if nothing gives one.
func (s Setup) Value(model string, key record.TraitKey) (string, record.Origin) {
	for _, origin := range origins() {
		if value := s.From(origin, model, key); value != "" {
			return value, origin
		}
	}
	return "", ""
}

// Number is Value for a positive one.
func (s Setup) Number(model string, key record.TraitKey) record.Opt[int64] {
	value, _ := s.Value(model, key)
	n, err := strconv.ParseInt(value, 10, 64)
	return record.Opt[int64]{V: n, Known: err == nil && n > 0}
}

// differences lists the keys that are known in both setups and differ. Each origin
// is compared with itself: a setting that corrects a probe changes no server, and
// one that was left behind does not hide a change.
func (s Setup) differences(later Setup, model string) (changes []Change) {
	for _, key := range TraitKeys() {
		for _, origin := range origins() {
			from := s.From(origin, model, key)
			to := later.From(origin, model, key)
			if Differs(key, from, to) {
				changes = append(changes, Change{Key: key, From: from, To: to})
				break
			}
		}
	}
	return changes
}
