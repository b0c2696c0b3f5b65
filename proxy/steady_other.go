//go:build !linux

package proxy

// passSteadily passes nothing here, as there is no event loop.
func (*relay) passSteadily() (passed int64, err error) { return 0, nil }
