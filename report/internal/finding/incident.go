package finding

import (
	"fmt"

	"tacho/report/internal/summary"
	"tacho/report/unit"
)

// Describe says in a few words what was suffered in an incident.
func Describe(in *summary.Incident) string {
	switch {
	case in.Kind == summary.NotRecording && in.Lost > 0:
		return unit.Of(in.Lost, "request") + " could not be stored"
	case in.Kind == summary.NotRecording:
		return "tacho was not running"
	case len(in.Requests.Set) == 0:
		return "nothing was generated for the requests in flight"
	}
	set := in.Requests.Set
	who := fmt.Sprintf("%s %s", unit.Of(in.Requests.N, "request"), mostlyFrom(set))
	switch in.Kind {
	case summary.Queueing:
		return fmt.Sprintf("%s %s", who, waitOf(set))
	case summary.Failing:
		return fmt.Sprintf("%s failed with %s", who, errorName(set.Commonest(failureKind)))
	}
	return who + " arrived while nothing was generated"
}
