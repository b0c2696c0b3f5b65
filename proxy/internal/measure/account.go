package measure

// A Budget is the memory that all replies share. Its methods must not block.
type Budget interface {
	TryAcquire(bytes int64) bool
	Release(bytes int64)
}

const (
	// freeBytes is what a reply may hold without asking, so that ordinary ones are
	// measured however full the budget is.
	freeBytes = 64 << 10
	// payAhead spares most pieces a visit to the shared budget.
	payAhead = 16 << 10
)

// An account counts the bytes that one reply holds. Without a budget it allows any.
type account struct {
	budget     Budget
	held, paid int64
	// refused is set once the budget has been short.
	refused bool
}

// take reports whether n more bytes may be held.
func (a *account) take(n int) bool {
	if owed := a.held + int64(n) - freeBytes - a.paid; owed > 0 && a.budget != nil {
		if !a.budget.TryAcquire(owed + payAhead) {
			a.refused = true
			return false
		}
		a.paid += owed + payAhead
	}
	a.held += int64(n)
	return true
}

// give takes back n bytes that are no longer held.
func (a *account) give(n int) {
	a.held -= int64(n)
	if surplus := a.paid - max(a.held-freeBytes, 0); surplus > 0 {
		a.budget.Release(surplus)
		a.paid -= surplus
	}
}

func (a *account) close() { a.give(int(a.held)) }

// reason names the limit that was met: the budget, or else the reply's own.
func (a *account) reason(own string) string {
	if a.refused {
		return buffersFull
	}
	return own
}
