package webui

import (
	"slices"

	"tacho/report"
	"tacho/store/record"
)

// maxSuggestions is the most names that a field of the filter offers.
const maxSuggestions = 200

// suggestions lists the period's names for each field of the filter, whatever is chosen in any.
// The form asks for them when it is opened, so that no page waits for them.
func (s *Server) suggestions(v *visit) error {
	scope := v.reportScope()
	scope.key.filter = report.Filter{}
	r, err := s.reports.of(v.ctx, scope)
	if err != nil {
		return err
	}
	names := map[string][]string{}
	add := func(key, name string) {
		known := names[key]
		if name != "" && name != record.Others && len(known) < maxSuggestions && !slices.Contains(known, name) {
			names[key] = append(known, name)
		}
	}
	for _, client := range r.Clients {
		add("client", client.Name)
	}
	for _, user := range r.Users {
		add("user", user.Name)
	}
	for _, model := range r.Latency.ByModel {
		add("model", model.Name)
	}
	// A model that only ever failed has no latency.
	for i := range r.Presets {
		add("model", r.Presets[i].Model)
	}
	for i := range r.Utilization {
		add("upstream", r.Utilization[i].Upstream)
	}
	return v.JSON(names)
}
