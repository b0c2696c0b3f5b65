package proxy

// A socketEvent is what an [eventLoop] can wait for.
type socketEvent int

const (
	// peerHungUp is a close or a reset. It is told once, and the socket may be closed at any time.
	peerHungUp socketEvent = iota
	// readable holds for as long as a read would not wait. The descriptor must be held open until the
	// member has been removed.
	readable
)

// A loopMember waits in an [eventLoop]. Its methods must not block, as all the others would wait.
type loopMember interface {
	// onEvent reports whether the member wants to stay.
	onEvent() (stays bool)
	// onDismissal says that the loop has let it go: it did not want to stay, or the loop has ended.
	onDismissal()
}

// A loopKey stands for a membership. Descriptors would not do, as they are reused at once.
type loopKey int32
