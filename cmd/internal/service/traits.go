package service

import (
	"context"
	"time"

	"tacho/cmd/internal/config"
	"tacho/proxy/hardware"
	"tacho/store/record"
)

// SettledTraits are those that hold for as long as a command runs.
func SettledTraits(u *config.Upstream) []record.Trait {
	now := time.Now()
	probed := record.Traits{}
	if u.OnThisMachine() {
		probed = hardware.Host(context.Background())
	}
	probed[record.TraitAddress] = u.Address()
	list := probed.List(now, u.Name, "", record.Probed)
	for model, traits := range u.Traits() {
		list = append(list, traits.List(now, u.Name, model, record.Configured)...)
	}
	return list
}

// unsetRemovedModels ends the stored settings of each [[upstream.model]] that has been taken out,
// which would otherwise beat what the server says for good. If the database cannot be read, the
// next start does it.
func (s *Service) unsetRemovedModels(ctx context.Context) {
	stored := s.currentFacts(ctx).Traits
	for _, r := range s.routes {
		configured := r.Traits()
		var unset []record.Trait
		for _, t := range stored {
			_, stillThere := configured[t.Model]
			if t.Upstream == r.Name && t.Origin == record.Configured && !stillThere {
				t.At = time.Now()
				t.Value = ""
				unset = append(unset, t)
			}
		}
		s.records.Traits(unset)
	}
}
