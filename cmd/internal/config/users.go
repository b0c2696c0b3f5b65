package config

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// Users says how the people behind a gateway are told apart.
type Users struct {
	UserHeader Header `key:"user_header"`
	UserNames  bool   `key:"user_names"`
}

// A Header is the name of a request's field, in its canonical spelling.
type Header string

var headerName = regexp.MustCompile(`^[\w.-]*$`)

// UnmarshalText checks that it is a name, and not one that carries a secret.
func (h *Header) UnmarshalText(text []byte) error {
	name := http.CanonicalHeaderKey(string(text))
	secret := []string{"Authorization", "Proxy-Authorization", "X-Api-Key", "Api-Key", "Cookie", "X-Openwebui-User-Jwt"}
	switch {
	case !headerName.MatchString(name):
		// The text is not quoted, as it may hold a header's value too.
		return errors.New("give the header's name alone, with no colon or space, like X-Forwarded-User")
	case slices.Contains(secret, name):
		return fmt.Errorf("%s carries a secret, which must not be stored; "+
			"give a header that names the person, like X-Forwarded-User", name)
	}
	*h = Header(name)
	return nil
}
