package proxy

import "sync"

// A budget counts the bytes that are held of requests and of replies.
//
// Replies are held only to be measured, and measuring must never cost a request
// its place. So they take what requests leave, and at most half, while requests
// take no notice of them.
type budget struct {
	total int64

	mu                sync.Mutex
	requests, replies int64
}

func (b *budget) takeForRequest(n int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests+n > b.total {
		return false
	}
	b.requests += n
	return true
}

func (b *budget) returnFromRequest(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests -= n
}

// A replyBudget is the replies' side of a budget.
type replyBudget struct{ *budget }

func (b replyBudget) TryAcquire(n int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.replies+n > min(b.total/2, b.total-b.requests) {
		return false
	}
	b.replies += n
	return true
}

func (b replyBudget) Release(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replies -= n
}
