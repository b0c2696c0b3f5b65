package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestAStalledLogHoldsNobodyUp(t *testing.T) {
	from, to := io.Pipe()
	defer from.Close()
	q := newLogQueue(to)
	const written = 3 * maxQueuedLines
	for range written {
		fmt.Fprintln(q, "line")
	}
	accounted := 0
	for lines := bufio.NewScanner(from); accounted < written && lines.Scan(); {
		n := 1
		if _, count, found := strings.Cut(lines.Text(), "lines="); found {
			fmt.Sscan(count, &n)
		}
		accounted += n
	}
	if accounted != written {
		t.Errorf("%d lines were read or counted, of %d", accounted, written)
	}
}
