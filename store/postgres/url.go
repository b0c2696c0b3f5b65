package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

const exampleURL = "postgres://USER:PASSWORD@HOST:5432/DATABASE"

// IsURL reports whether s is meant as the address of a store rather than as a path. So is one
// that is mistyped: taken for a path, it would be printed with its password.
func IsURL(s string) bool {
	s = strings.ToLower(strings.TrimSpace(s))
	return strings.HasPrefix(s, "postgres:") || strings.HasPrefix(s, "postgresql:") ||
		strings.Contains(s, "://") || strings.Contains(s, "password=")
}

// CheckURL says what is wrong with a URL, without connecting and without quoting it.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

// Redacted returns a URL's user, host and database. Of a malformed one it returns nothing,
// as any part may be the password.
func Redacted(url string) string {
	config, err := parseURL(url)
	if err != nil {
		return "postgres://…"
	}
	return describe(config)
}

func describe(config *pgxpool.Config) string {
	c := config.ConnConfig
	return fmt.Sprintf("postgres://%s@%s/%s", c.User, net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Database)
}

func parseURL(url string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, failure(ErrURL, "the store's URL must start with postgres://, as in %s", exampleURL)
	}
	// Such a character ends the password early, and its rest would be shown as a host or a database.
	login := rest[:max(strings.LastIndex(rest, "@"), 0)]
	if strings.ContainsAny(login, "@/?") || strings.Contains(rest, "#") {
		return nil, failure(ErrURL, "the store's URL is ambiguous; in a password or an option, write @ as %%40, "+
			"/ as %%2F, ? as %%3F and # as %%23, or give the password in PGPASSWORD")
	}
	config, err := pgxpool.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure(ErrURL, "the store's URL names a file that cannot be read: %v; check its path", file)
	}
	if err != nil {
		// pgx quotes the URL, and cannot always find the password in it.
		return nil, failure(ErrURL, "the store's URL is malformed; write it as %s, check its port and its options, "+
			"and percent-encode the password (%% as %%25, a space as %%20)", exampleURL)
	}
	return config, nil
}
