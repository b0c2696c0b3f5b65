package proxy

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestAReadEndsAtTheLastDeadlineSet(t *testing.T) {
	const byteComes = time.Hour
	for name, c := range map[string]struct{ first, last, want time.Duration }{
		"put off":         {first: time.Second, last: time.Minute, want: time.Minute},
		"brought forward": {first: time.Minute, last: time.Second, want: time.Second},
		"lifted":          {first: time.Second, want: byteComes},
		"after it passed": {first: -time.Second, last: time.Minute, want: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			socket, client := net.Pipe()
			defer client.Close()
			defer time.AfterFunc(byteComes, func() { client.Write([]byte("a")) }).Stop()
			guard := guardStalls(socket, 0)
			start := time.Now()
			guard.SetReadDeadline(start.Add(c.first))
			if c.last == 0 {
				guard.SetReadDeadline(time.Time{})
			} else {
				guard.SetReadDeadline(start.Add(c.last))
			}
			_, err := guard.Read(make([]byte, 1))
			if took := time.Since(start); took != c.want || errors.Is(err, os.ErrDeadlineExceeded) != (c.last != 0) {
				t.Errorf("%s: %v after %v", name, err, took)
			}
		})
	}
}
