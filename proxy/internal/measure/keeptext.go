package measure

// maxKept is the most text held for one reply, about 250,000 tokens.
const maxKept = 1 << 20

// A keeper lets a reply hold its text until the server's tokenizer has counted
// it. Past a limit it gives up, and the count falls back to the estimate.
type keeper struct {
	budget     Budget // nil when no text is kept
	used, paid int64
	// gaveUp is set until the text that was kept so far has been dropped.
	gaveUp bool
}

func (k *keeper) keep(kept []byte, text string) []byte {
	if k.budget == nil {
		return nil
	}
	k.used += int64(len(text))
	if k.used > k.paid {
		// Pay ahead, so that most chunks do not touch the shared budget.
		more := k.used - k.paid + 4096
		if k.used > maxKept || !k.budget.TryAcquire(more) {
			k.release()
			k.gaveUp = true
			return nil
		}
		k.paid += more
	}
	return append(kept, text...)
}

func (k *keeper) release() {
	if k.budget != nil {
		k.budget.Release(k.paid)
	}
	*k = keeper{}
}

// KeepText makes the reply hold its text for [Reply.Texts], within a budget of
// bytes that replies share. Call it before Write, and Release afterwards.
func (r *Reply) KeepText(budget Budget) { r.keeper.budget = budget }

// DoubtWideThoughts has a streamed thought tokenized even if it was counted, unless it is all
// ASCII. vLLM's streams leave out of that count the tokens that end inside a character.
func (r *Reply) DoubtWideThoughts() { r.doubtsWideThoughts = r.streamed }

func (r *Reply) dropTexts() {
	for _, c := range r.choices {
		c.field.text = nil
		c.inline.text = nil
		c.answer.text = nil
	}
	r.keeper.gaveUp = false
}

// Texts returns the text that a tokenizer should count: each is nil if the
// server reported that count, or if the text was not kept whole.
func (r *Reply) Texts(finished bool) (thought, answer []byte) {
	if r.keeper.budget == nil || !r.readAll() {
		return nil, nil
	}
	s := r.summary()
	total, _ := r.reportedTotal()
	// A tool call's markup is not in the text, and neither is what was generated
	// after a client left.
	needsTotal := !total.Known && finished && !s.calledTool && !r.request.hidesThought
	if needsTotal {
		answer = []byte{}
	} else if !total.Known {
		return nil, nil
	}
	needsThought := needsTotal || r.usage.reasoning.V == 0 || r.doubtsWideThoughts && s.thought.wide
	for _, c := range r.choices {
		if c.thought().visible && needsThought {
			thought = append(thought, c.thought().text...)
		}
		if needsTotal {
			answer = append(answer, c.answer.text...)
		}
	}
	return thought, answer
}
