//go:build !unix

package store

import "io/fs"

// lockFolder has nothing to guard on Windows, where an open database cannot be moved.
func lockFolder(string) (unlock func()) { return func() {} }

// isPrivate holds for the folders of a Windows profile.
func isPrivate(fs.FileInfo) bool { return true }
