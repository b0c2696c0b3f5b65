package record

// maxSpread is the widest spread at which a level's median is trusted. A server
// that has the hardware to itself repeats within a few percent.
const maxSpread = 0.2

// Spread is the fastest run less the slowest, as a share of the median. It is
// unknown with fewer than two runs.
func (l *Level) Spread() Opt[float64] {
	if l.Runs < 2 || l.TotalTokS <= 0 || l.MinTotalTokS <= 0 {
		return Opt[float64]{}
	}
	return Some((l.MaxTotalTokS - l.MinTotalTokS) / l.TotalTokS)
}

// Noisy reports whether the runs differ so much that another calibration may
// give another figure.
func (l *Level) Noisy() bool { return l.Spread().V > maxSpread }
