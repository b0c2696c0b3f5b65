//go:build !unix

package weekly

import "os"

// lockedByAnother is false where there is no handover, and so no other process.
func lockedByAnother(*os.File) bool { return false }
