package config

import (
	"strconv"

	"tacho/store/record"
)

// Traits returns what the settings say about the upstream's environment, by
// model; "" is the whole upstream. What is not set is there too, empty.
func (u *Upstream) Traits() map[string]record.Traits {
	whole := u.traits()
	whole[record.TraitRuntime], whole[record.TraitVersion] = u.Runtime, u.Version
	traits := map[string]record.Traits{"": whole}
	for _, m := range u.Models {
		traits[record.ModelName(m.Name)] = m.traits()
	}
	return traits
}

// Serving is how a model is served, where the server does not say. It can be
// set for an upstream and for each of its models.
type Serving struct {
	Quantisation   string `key:"quantisation"`
	ContextLength  int64  `key:"context_length"`
	BatchLimit     int64  `key:"batch_limit"`
	Speculative    string `key:"speculative"`
	TensorParallel int64  `key:"tensor_parallel"`
}

func (s *Serving) traits() record.Traits {
	return record.Traits{
		record.TraitQuantisation: s.Quantisation, record.TraitSpeculative: s.Speculative, record.TraitContext: number(s.ContextLength),
		record.TraitBatchLimit: number(s.BatchLimit), record.TraitTensorParallel: number(s.TensorParallel),
	}
}

// number spells a setting for which 0 means unset.
func number[T int64 | float64](n T) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(n), 'f', -1, 64)
}
