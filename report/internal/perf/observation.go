package perf

import "math"

// An Observation is what one request showed of the server.
type Observation struct {
	// At only orders them.
	At int64
	// Prompt is its uncached tokens.
	Prompt float64

	// Tokens were made in Seconds, under a mean Load that includes the request but not its prompt. They
	// are 0 if its pace is not known. Whole is set if Seconds began with the request, and not its first token.
	Tokens, Seconds float64
	Whole           bool
	Load

	// FirstToken is 0 unless it waited for nothing. Beside is how many were decoding when it came.
	FirstToken, Beside float64
}

func (o *Observation) paced() bool { return o.Tokens > 0 && o.Seconds > 0 && o.Running > 0 }

func (o *Observation) beside() Load {
	return Load{Running: o.Beside, Context: o.Beside * o.Context / max(o.Running, 1)}
}

// A row is one measured time, and what a model makes of it.
type row struct {
	// residual is log(measured ÷ modelled), and slopes are how the model's log moves with each cost.
	residual float64
	slopes   Costs
}

func (m *Model) paceRow(o *Observation) (r row) {
	free := 1 - min(m.Costs[PerPromptToken]*o.Reading, mostReading)
	seconds := o.Tokens * m.PerToken(o.Load)
	r.slopes[PerStep] = o.Tokens / free
	r.slopes[PerRequest] = o.Tokens * o.Running / free
	r.slopes[PerContextToken] = o.Tokens * o.Context / free
	r.slopes[PerPromptToken] = seconds * o.Reading / free
	if o.Whole {
		seconds += m.Costs[Overhead] + (m.Costs[PerPreparedToken]+m.Costs[PerPromptToken])*o.Prompt
		r.addOwn(o.Prompt)
	}
	return r.against(o.Seconds, seconds)
}

func (m *Model) firstTokenRow(o *Observation) (r row) {
	beside := o.beside()
	steps := m.stepsToRead(o.Prompt, beside)
	r.slopes[PerStep] = steps
	r.slopes[PerRequest] = steps * beside.Running
	r.slopes[PerContextToken] = steps * beside.Context
	r.addOwn(o.Prompt)
	return r.against(o.FirstToken, m.FirstToken(o.Prompt, beside))
}

func (r *row) addOwn(prompt float64) {
	r.slopes[Overhead] = 1
	r.slopes[PerPreparedToken] = prompt
	r.slopes[PerPromptToken] += prompt
}

func (r row) against(measured, modelled float64) row {
	modelled = max(modelled, measured/1000)
	r.residual = math.Log(measured / modelled)
	for t := range r.slopes {
		r.slopes[t] /= modelled
	}
	return r
}

// thin returns at most limit, taken evenly.
func thin[T any](all []T, limit int) []T {
	if len(all) <= limit {
		return all
	}
	kept := make([]T, limit)
	for i := range kept {
		kept[i] = all[i*len(all)/limit]
	}
	return kept
}
