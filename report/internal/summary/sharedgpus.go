package summary

import (
	"maps"
	"regexp"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A tenant is an upstream as a user of GPUs. Those that the filter leaves out are tenants too,
// since they take their part of a GPU's energy all the same.
type tenant struct {
	// ownTime is the server time of all its requests.
	ownTime int64
	gpus    map[string]*tenancy
}

// A tenancy is one tenant's samples of one GPU.
type tenancy struct {
	// loads is the time of the loads that have any.
	loads interval.Set
	// joules are by step.
	joules []float64
}

func (r *reader) tenant(upstream string) *tenant {
	if r.tenants[upstream] == nil {
		r.tenants[upstream] = &tenant{gpus: map[string]*tenancy{}}
	}
	return r.tenants[upstream]
}

func (r *reader) addTenants(piece *rollup.Rollup) {
	for _, c := range piece.Cells {
		r.tenant(c.Kind.Upstream).ownTime += c.OwnTime
	}
	for _, l := range piece.Loads {
		gpus := r.tenant(l.Upstream).gpus
		for i := range l.Boards {
			b := &l.Boards[i]
			if gpus[b.GPU] == nil {
				gpus[b.GPU] = &tenancy{joules: make([]float64, r.steps.count)}
			}
			t := gpus[b.GPU]
			t.loads = t.loads.Add(l.Span)
			t.joules[r.steps.of(l.Span.From)] += b.Power.Sum
		}
	}
}

// divideEnergy gives each machine its part of its GPUs' energy, once every host is read.
func (r *reader) divideEnergy() {
	for _, m := range r.Machines {
		e := &m.Energy
		e.OwnJoules.Known = e.Joules.Known
		for _, gpu := range slices.Sorted(maps.Keys(m.boards)) {
			part, sharers := r.partOfGPU(m.Name, gpu)
			e.OwnJoules.V += part * joulesOf(m.boards[gpu]).V
			e.SharedWith = append(e.SharedWith, sharers...)
		}
		slices.Sort(e.SharedWith)
		e.SharedWith = slices.Compact(e.SharedWith)
		if len(e.SharedWith) > 0 {
			// The GPU may have worked for another while this one had no request.
			e.IdlePowerW = Value{}
			e.IdleJoules = Value{}
		}
	}
}

// A company is the time in which a GPU had the same tenants, with their number and their server time.
type company struct {
	during  interval.Set
	tenants int
	ownTime int64
}

// partOfGPU returns the share of the energy in an upstream's samples that falls to it, and who has the rest.
func (r *reader) partOfGPU(upstream, gpu string) (part float64, sharers []string) {
	own := r.tenants[upstream]
	held := r.held(upstream, gpu)
	companies := []company{{during: held, tenants: 1, ownTime: own.ownTime}}
	for _, name := range slices.Sorted(maps.Keys(r.tenants)) {
		other := r.tenants[name]
		if name == upstream || other.gpus[gpu] == nil || !r.sameGPU(gpu, upstream, name) {
			continue
		}
		together := inBoth(held, r.held(name, gpu))
		companies = joinedBy(companies, together, other)
		// One that takes over from another overlaps it for a moment.
		const handover = 0.01
		if together.Seconds() > handover*held.Seconds() {
			sharers = append(sharers, name)
		}
	}
	return r.weigh(companies, own, gpu), sharers
}

// joinedBy splits the companies where another tenant came and went.
func joinedBy(companies []company, present interval.Set, other *tenant) (split []company) {
	for _, c := range companies {
		with := company{during: inBoth(c.during, present), tenants: c.tenants + 1, ownTime: c.ownTime + other.ownTime}
		c.during = c.during.Without(present)
		split = append(split, c, with)
	}
	return slices.DeleteFunc(split, func(c company) bool { return len(c.during) == 0 })
}

// weigh averages a tenant's share of each company by energy, since a GPU that is shared tends to draw more.
func (r *reader) weigh(companies []company, own *tenant, gpu string) float64 {
	var owned, all float64
	for i, joules := range own.gpus[gpu].joules {
		step := interval.Step(r.steps.from+int64(i)*r.steps.width, r.steps.width)
		var share rollup.Mean
		for _, c := range companies {
			equal := record.Some(1 / float64(c.tenants))
			share.Add(Ratio(own.ownTime, c.ownTime).Or(equal), float64(c.during.Overlap(step)))
		}
		if mean := share.Value(); mean.Known {
			owned += mean.V * joules
			all += joules
		}
	}
	return Ratio(owned, all).Or(record.Some(1.0)).V
}

// held is the observed time in which an upstream had a GPU.
func (r *reader) held(upstream, gpu string) interval.Set {
	m := r.machines[upstream]
	if m == nil {
		m = r.newMachine(upstream)
	}
	return inBoth(r.tenants[upstream].gpus[gpu].loads, m.Observed)
}

func inBoth(a, b interval.Set) interval.Set { return a.Without(a.Without(b)) }

// gpuUUID matches NVIDIA's UUIDs and AMD's unique ids.
var gpuUUID = regexp.MustCompile(`^(GPU|MIG)-[[:xdigit:]-]{16,}$`)

// sameGPU reports whether two upstreams mean one GPU by an id. Any id but a UUID, such as an index
// or an address, recurs on other hosts.
func (r *reader) sameGPU(id, upstream, other string) bool {
	apart := func(h record.Host) bool {
		return slices.Contains(h.Upstreams, upstream) != slices.Contains(h.Upstreams, other)
	}
	return gpuUUID.MatchString(id) || !slices.ContainsFunc(r.History.Facts.Hosts, apart)
}
