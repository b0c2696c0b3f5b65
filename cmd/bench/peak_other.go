//go:build !linux

package main

import (
	"math"
	"os"
)

// peakOf is unknown, as the benchmarks need Linux.
func peakOf(*os.ProcessState) float64 { return math.NaN() }
