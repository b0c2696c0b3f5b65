//go:build !unix

package main

// crashBySignal has no signal to use here.
func crashBySignal() {}
