package record

import "strings"

const (
	hashedUserPrefix = "hash:"
	hashDigits       = 16
)

// HashedUser returns the [Request.User] of a person who is known only by a keyed hash.
// Without a hash, the person is unknown.
func HashedUser(hash string) string {
	if hash == "" {
		return ""
	}
	return hashedUserPrefix + hash
}

// UserHash returns the hash in a [Request.User], unless that is a name.
func UserHash(user string) (hash string, hashed bool) {
	hash, hashed = strings.CutPrefix(user, hashedUserPrefix)
	if !hashed || len(hash) != hashDigits || strings.Trim(hash, "0123456789abcdef") != "" {
		return "", false
	}
	return hash, true
}
