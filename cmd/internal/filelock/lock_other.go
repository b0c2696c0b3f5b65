//go:build !unix

package filelock

import "os"

// HeldByAnother is false where there is no handover, and so no other process.
func HeldByAnother(*os.File) bool { return false }

// Await has nobody to wait for.
func Await(*os.File) {}
