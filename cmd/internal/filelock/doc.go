// Package filelock lets the two processes of a handover take turns. A lock ends when its file
// is closed or its process ends. A disk that has no locks counts as unlocked.
package filelock
