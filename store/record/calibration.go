package record

// A Calibration is one model's throughput at several concurrencies. It is stored
// as JSON, so its keys are part of the database's format.
type Calibration struct {
	ID       string `json:"id"`
	Upstream string `json:"upstream"`
	Model    string `json:"model"`
	// Span is when its load ran, which is no part of observed time.
	Span         Span `json:"span"`
	InputTokens  int  `json:"input_tokens"`
	OutputTokens int  `json:"output_tokens"`
	// Levels are in order of concurrency.
	Levels []Level `json:"levels"`
	// Unfinished is set if it was interrupted, or a level failed.
	Unfinished bool     `json:"unfinished"`
	Warnings   []string `json:"warnings"`
	// Workload is the last that was used. It and RunTokS are empty in what earlier
	// releases stored.
	Workload Workload `json:"workload,omitzero"`
	// RunTokS has each run's TotalTokS, by concurrency.
	RunTokS map[int][]float64 `json:"run_tok_s,omitempty"`
}

// A Workload is how a calibration's requests were made.
type Workload struct {
	// Path is the API that they were streamed from.
	Path string `json:"path"`
	// IgnoreEOS is set if answers were forced to their full length.
	IgnoreEOS bool `json:"ignore_eos"`
	// Grammar is what llama.cpp held the answers to, if anything.
	Grammar string `json:"grammar"`
}

// A Level holds the medians of the runs at one concurrency.
type Level struct {
	Concurrency int `json:"concurrency"`
	Runs        int `json:"runs"`
	// FailedRuns were spoilt by a failed request, and are in no figure.
	FailedRuns int `json:"failed_runs"`
	// TotalTokS is completion tokens ÷ a run's wall time, prefill included.
	TotalTokS    float64 `json:"total_tok_s"`
	MinTotalTokS float64 `json:"min_total_tok_s"`
	MaxTotalTokS float64 `json:"max_total_tok_s"`
	// RequestTokS is one request's tokens ÷ its latency; DecodeTokS leaves out
	// the time to its first token.
	RequestTokS  float64      `json:"request_tok_s"`
	DecodeTokS   Opt[float64] `json:"decode_tok_s"`
	FirstTokenMS Opt[float64] `json:"first_token_ms"`
	// PrefillTokS is all uncached prompt tokens ÷ the time to the last first token.
	PrefillTokS Opt[float64] `json:"prefill_tok_s"`
	PowerW      Opt[float64] `json:"power_w"`
	// InputTokens and OutputTokens are what a request really had, on average.
	InputTokens  float64 `json:"input_tokens"`
	OutputTokens float64 `json:"output_tokens"`
}

// minGrowth is the gain in throughput below which a curve has levelled off.
const minGrowth = 1.05

// Rising reports whether the last level clearly beat all before it, so that the
// peak may lie beyond.
func (c *Calibration) Rising() bool {
	for _, earlier := range c.Levels[:max(len(c.Levels)-1, 0)] {
		if c.Levels[len(c.Levels)-1].TotalTokS < minGrowth*earlier.TotalTokS {
			return false
		}
	}
	return true
}
