package store

import (
	"strings"
	"testing"
	"time"
)

func TestASecretTooLongToRememberIsNotLookedUpUnderTheLock(t *testing.T) {
	k := newKeyring("")
	long := strings.Repeat("x", maxSecret+1)
	if k.hash(long) != k.current.Load().hash(long) {
		t.Error("it has the wrong hash")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	recalled := make(chan bool, 1)
	go func() {
		_, known := k.recall(long)
		recalled <- known
	}()
	select {
	case known := <-recalled:
		if known {
			t.Error("it was remembered")
		}
	case <-time.After(30 * time.Second):
		t.Error("it waits for the lock")
	}
}
