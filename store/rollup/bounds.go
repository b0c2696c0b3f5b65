package rollup

import (
	"slices"

	"tacho/store/record"
)

// A cap or a system prompt can differ in every request, and callers are whoever
// calls. These limits keep each from giving a row for every request.
const (
	// MaxKinds is how many rows a table keeps. The smallest beyond are joined.
	MaxKinds = 12_000

	// maxCaps is the most that are told apart in a family. Past it they are computed
	// ones, and only the keptCaps commonest that recur stay apart.
	maxCaps  = 32
	keptCaps = 10

	// MaxPrompts is the most system prompts that are told apart for one caller.
	MaxPrompts = 100
)

// tooManyKeys leaves room to grow, so that joining is rare.
func (m *Merger) tooManyKeys() bool {
	longest := max(len(m.cells.rows), len(m.prompts.rows))
	for _, parts := range m.partTables() {
		longest = max(longest, len(parts.rows))
	}
	return longest > 2*MaxKinds
}

func (m *Merger) bound() {
	m.joinComputedCaps()
	m.joinChangingPrompts()
	m.joinRareCells()
	m.joinRarePrompts()
	m.joinSmallUsers()
	m.joinSmallActivities()
	for _, b := range []*breakdown{&m.overview, &m.detail} {
		m.joinRareParts(b, &b.bands)
		m.joinRareParts(b, &b.steps)
	}
}

// capOwner is a family, before rules have named its client.
func capOwner(k record.Kind) record.Kind {
	owner := record.Kind{Upstream: k.Upstream, Preset: k.Preset}
	owner.Marks = k.Marks & (record.Test | record.DeliberatelyCapped)
	if k.Preset == "" {
		owner.Caller = k.Caller
		owner.Model = k.Model
	}
	return owner
}

func (m *Merger) joinComputedCaps() {
	uses := usage[int64]{}
	for _, c := range m.cells.rows {
		if c.Kind.Cap.State == record.CapSet {
			uses.add(capOwner(c.Kind), c.Kind.Cap.Tokens, c.Requests)
		}
	}
	kept := uses.commonest(maxCaps, keptCaps)
	if len(kept) == 0 {
		return
	}
	for _, c := range m.cells.take() {
		kind := c.Kind
		caps, computed := kept[capOwner(kind)]
		if computed && kind.Cap.State == record.CapSet && !slices.Contains(caps, kind.Cap.Tokens) {
			kind.Cap = record.Cap{State: record.CapVaries}
		}
		m.cell(kind).merge(c)
	}
}

func (m *Merger) joinChangingPrompts() {
	owner := func(use *PromptUse) record.Kind { return record.Kind{Caller: use.Kind.Caller} }
	uses := usage[string]{}
	for _, use := range m.prompts.rows {
		uses.add(owner(use), use.SystemPrompt, use.Requests)
	}
	kept := uses.commonest(MaxPrompts, MaxPrompts/2)
	if len(kept) == 0 {
		return
	}
	for _, use := range m.prompts.take() {
		if prompts, changing := kept[owner(use)]; changing && !slices.Contains(prompts, use.SystemPrompt) {
			use.SystemPrompt = record.Others
		}
		m.addPrompt(*use)
	}
}

func (m *Merger) joinRareCells() {
	if len(m.cells.rows) <= MaxKinds {
		return
	}
	m.crowded = true
	for i, c := range m.cells.takeLargestFirst(func(c *Cell) int64 { return c.Requests }) {
		m.cell(m.keptKind(c.Kind, i, len(m.cells.rows))).merge(c)
	}
}

func (m *Merger) joinRarePrompts() {
	if len(m.prompts.rows) <= MaxKinds {
		return
	}
	m.crowded = true
	for i, use := range m.prompts.takeLargestFirst(func(use *PromptUse) int64 { return use.Requests }) {
		use.Kind = m.keptKind(use.Kind, i, len(m.prompts.rows))
		if i >= keptKinds {
			use.SystemPrompt = record.Others
		}
		m.addPrompt(*use)
	}
}

func (m *Merger) joinRareParts(of *breakdown, parts *table[partKey, Part]) {
	if len(parts.rows) <= MaxKinds {
		return
	}
	of.crowded = true
	for i, p := range parts.takeLargestFirst(func(p *Part) int64 { return p.Requests }) {
		part(parts, m.keptKind(p.Kind, i, len(parts.rows)), p.At).merge(p)
	}
}

// keptKinds leaves a table room for the rows that the rest are joined in.
const keptKinds = MaxKinds * 3 / 4

// keptKind returns what becomes of the kind of that rank, in a table that has grown
// to size. Past keptKinds it loses its caller and settings. Its models go only when
// the table is full, since the hardware's figures go by them. So do the settings of the
// filter's client, which always keeps its name.
func (m *Merger) keptKind(k record.Kind, rank, size int) record.Kind {
	if rank < keptKinds {
		return k
	}
	return m.joinedKind(k, size >= MaxKinds*7/8)
}

func (m *Merger) joinedKind(k record.Kind, full bool) record.Kind {
	wanted := m.Filter != nil && m.Filter.Client != "" && m.Filter.Client == m.Filter.Rules.NameOf(&k)
	if wanted && !full {
		k.Caller = record.Caller{Client: m.Filter.Client}
		return k
	}
	joined := record.Kind{
		Upstream:     k.Upstream,
		Caller:       record.Caller{Client: record.Others},
		Model:        k.Model,
		Served:       k.Served,
		Cap:          k.Cap,
		Marks:        k.Marks,
		Error:        k.Error,
		User:         k.User,
		Conversation: k.Conversation,
	}
	if k.Cap.State == record.CapSet {
		joined.Cap = record.Cap{State: record.CapVaries}
	}
	if full {
		joined.Model = record.Others
		joined.Served = record.Others
	}
	if wanted {
		joined.Client = m.Filter.Client
	}
	if f := m.Filter; f != nil && f.Model != "" && k.UsesModel(f.Model) {
		joined.Model = record.ModelName(f.Model)
	}
	return joined
}
