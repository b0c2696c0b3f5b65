package record

import "strings"

const (
	hashedUserPrefix = "hash:"
	hashDigits       = 16
)

// HashUser returns the [Request.User] of a person whose name is not to be stored. hash is
// the database's keyed hash.
func HashUser(name string, hash func(secret string) string) string {
	// Looking a person up shows their hash, and must not do the same for a guess at a key or a prompt.
	return HashedUser(hash("user\x00" + name))
}

// HashedUser returns the [Request.User] that holds a hash. Without one, the person is unknown.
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
