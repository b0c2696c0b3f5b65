package finding

import (
	"cmp"
	"fmt"
	"strings"

	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A victim is a client, and those of its requests that suffered.
type victim struct {
	summary.Group
	// all are its production requests on the machine.
	all summary.Set
}

// victimsOf has the one with the most such requests first.
func victimsOf(suffered summary.Set, m *summary.Machine) (victims []victim) {
	all := map[string]summary.Set{}
	for _, client := range m.Requests.Without(record.Test).GroupBy(summary.Client) {
		all[client.Name] = client.Set
	}
	for _, client := range suffered.GroupBy(summary.Client) {
		// Among very many clients, one may be told apart in an incident but not in the period.
		own := all[client.Name]
		if own.Count() >= client.Count() {
			victims = append(victims, victim{Group: client, all: own})
		}
	}
	return victims
}

func clientName(name string) string { return cmp.Or(name, "an unnamed client") }

// queryName is how a query asks for a client.
func queryName(name string) string { return cmp.Or(name, record.Unnamed) }

// claimOf returns those of a client's production requests on a machine that a selection holds.
func claimOf(s *summary.Summary, m *summary.Machine, client summary.Group, show record.Selection) *summary.Claim {
	return s.Claim(client.Set, func(q *record.Query) {
		q.Upstream = m.Name
		q.Client = queryName(client.Name)
		q.Production = true
		q.Show = show
	})
}

// shares words how much of each was hit, as in "5.4% of the 6,300 requests from chat and 9% of the 210 from tags".
func shares(victims []victim) string {
	const named = 2
	var parts []string
	for i, v := range victims[:min(len(victims), named)] {
		whole := unit.Count(v.all.Count())
		if i == 0 {
			whole = unit.Of(v.all.Count(), "request")
		}
		parts = append(parts, fmt.Sprintf("%s of the %s from %s",
			unit.Percent(share(v.Count(), v.all.Count())), whole, clientName(v.Name)))
	}
	if more := int64(len(victims) - named); more > 0 {
		return fmt.Sprintf("%s, and some from %s,", strings.Join(parts, ", "), unit.Of(more, "other client"))
	}
	return strings.Join(parts, " and ")
}

// mostlyFrom follows a count of requests.
func mostlyFrom(set summary.Set) string {
	clients := set.GroupBy(summary.Client)
	if len(clients) == 1 {
		return "from " + clientName(clients[0].Name)
	}
	return fmt.Sprintf("from %s and %s", clientName(clients[0].Name), unit.Of(int64(len(clients)-1), "other client"))
}
