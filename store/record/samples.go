package record

import "time"

// SampleEvery is how long a reading of a server or a GPU stands for.
const SampleEvery = 10 * time.Second

// A ServerSample is what a server's own metrics said about a span.
type ServerSample struct {
	Upstream string
	// Engine names the model, where each has a server of its own.
	Engine string
	Span
	// These were read at the span's end. KVUse runs from 0 to 1.
	Running, Waiting Opt[int64]
	KVUse            Opt[float64]
	// These are how much the server's counters grew during the span.
	Generated, Preempted, Drafted, DraftAccepted Opt[int64]
	// Prompt is the growth in prompt tokens, cached ones included. PromptCached is
	// the part that the server's cache served.
	Prompt, PromptCached Opt[int64]
	// DraftAcceptance is from a server that gives only the rate.
	DraftAcceptance Opt[float64]
}

// Fields lists s's columns.
func (s *ServerSample) Fields() []Field {
	return []Field{
		{Name: "upstream", Text: &s.Upstream},
		{Name: "engine", Text: &s.Engine},
		{Name: "from_at", Time: &s.From},
		{Name: "to_at", Time: &s.To},
		{Name: "running", Int: &s.Running},
		{Name: "waiting", Int: &s.Waiting},
		{Name: "kv_use", Real: &s.KVUse},
		{Name: "generated", Int: &s.Generated},
		{Name: "preempted", Int: &s.Preempted},
		{Name: "drafted", Int: &s.Drafted},
		{Name: "draft_accepted", Int: &s.DraftAccepted},
		{Name: "draft_acceptance", Real: &s.DraftAcceptance},
		{Name: "prompt", Int: &s.Prompt},
		{Name: "prompt_cached", Int: &s.PromptCached},
	}
}

// A GPUSample is what one GPU did during a span.
type GPUSample struct {
	Upstream string
	GPU      string // its UUID
	Span
	// UtilPercent and PowerW are means. The others are the highest readings.
	UtilPercent, PowerW                  Opt[float64]
	MemoryMiB, PowerLimitW, TemperatureC Opt[int64]
	Throttled                            Opt[bool]
	// EnergyJ is how much the board's energy counter grew.
	EnergyJ Opt[float64]
}

// Fields lists s's columns.
func (s *GPUSample) Fields() []Field {
	return []Field{
		{Name: "upstream", Text: &s.Upstream},
		{Name: "gpu", Text: &s.GPU},
		{Name: "from_at", Time: &s.From},
		{Name: "to_at", Time: &s.To},
		{Name: "util_percent", Real: &s.UtilPercent},
		{Name: "power_w", Real: &s.PowerW},
		{Name: "memory_mib", Int: &s.MemoryMiB},
		{Name: "power_limit_w", Int: &s.PowerLimitW},
		{Name: "temperature_c", Int: &s.TemperatureC},
		{Name: "throttled", Bool: &s.Throttled},
		{Name: "energy_j", Real: &s.EnergyJ},
	}
}

// Joules is the energy used: by the counter, else by the power readings.
func (s *GPUSample) Joules() Opt[float64] {
	return s.EnergyJ.Or(Opt[float64]{V: s.PowerW.V * s.Duration().Seconds(), Known: s.PowerW.Known})
}
