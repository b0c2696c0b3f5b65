package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"tacho/store"
)

// Why a store cannot be used, for [errors.Is]. The kinds of package store apply too.
var (
	ErrURL         = errors.New("the store's URL is wrong")
	ErrUnreachable = errors.New("the store cannot be reached")
	ErrLogin       = errors.New("the store refused the login")
	ErrNoDatabase  = errors.New("the store's database does not exist")
	ErrRights      = errors.New("the role lacks a right in the store")
	ErrOlderSchema = errors.New("no host has migrated the store to this release")
	ErrEmpty       = errors.New("no host has sent to the store")
)

// A storeError keeps no cause: pgx's errors hold the configuration, and so the password.
type storeError struct {
	kind error
	text string
}

func (e *storeError) Error() string { return e.text }
func (e *storeError) Unwrap() error { return e.kind }

func failure(kind error, format string, args ...any) error {
	return &storeError{kind: kind, text: fmt.Sprintf(format, args...)}
}

// The SQLSTATEs that are told apart. Those of two characters are classes.
const (
	connectionException  = "08"
	dataException        = "22"
	constraintViolation  = "23"
	invalidAuthorization = "28"
	invalidPassword      = "28P01"
	readOnlyTransaction  = "25006"
	unknownDatabase      = "3D000"
	transactionRollback  = "40"
	badNameOrSyntax      = "42"
	noPrivilege          = "42501"
	duplicateTable       = "42P07"
	diskFull             = "53100"
	tooManyConnections   = "53300"
	limitExceeded        = "54000"
	lockNotAvailable     = "55P03"
	serverGoingAway      = "57P"
)

// hasState reports whether the server answered with a SQLSTATE that starts with one of these.
func hasState(err error, states ...string) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	for _, state := range states {
		if ok && strings.HasPrefix(answer.Code, state) {
			return true
		}
	}
	return false
}

// refused reports whether the server turned down a row for what it holds. Trying again is no use.
func refused(err error) bool { return hasState(err, dataException, constraintViolation, limitExceeded) }

// explain adds the store and the next step to an error from pgx.
func (p *pool) explain(err error) error {
	if _, explained := errors.AsType[*storeError](err); explained || err == nil {
		return err
	}
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return p.explainAnswer(answer, connecting)
	}
	cause, fromNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), pgconn.Timeout(err):
		return p.unreachable("no answer in time")
	case fromNetwork:
		return p.unreachable(cause.Err.Error())
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, pgconn.ErrConnClosed):
		return p.unreachable("the connection was closed")
	case connecting:
		// There is a line for each try, with TLS and without.
		lines := strings.Split(err.Error(), "\n")
		return p.unreachable(strings.TrimSpace(lines[len(lines)-1]))
	}
	return fmt.Errorf("store %s: %w", p.name, err)
}

func (p *pool) unreachable(cause string) error {
	return failure(ErrUnreachable, "cannot reach the store %s: %s; check that PostgreSQL is running, and the URL's "+
		"host, port and sslmode", p.name, cause)
}

func (p *pool) explainAnswer(answer *pgconn.PgError, connecting bool) error {
	advise := func(kind error, step string) error {
		return failure(kind, "store %s: %s; %s", p.name, answer.Message, step)
	}
	switch {
	case hasState(answer, invalidPassword):
		return advise(ErrLogin, "check the user and the password in the URL, or in PGPASSWORD")
	case hasState(answer, invalidAuthorization):
		return advise(ErrLogin, "check the user in the URL, and that the server's pg_hba.conf admits it from here")
	case hasState(answer, unknownDatabase):
		return advise(ErrNoDatabase, "check its name in the URL, or make it with `createdb`")
	case connecting && hasState(answer, noPrivilege):
		return advise(ErrRights, "GRANT CONNECT on the database to this role")
	case hasState(answer, noPrivilege) && p.readOnly:
		return advise(ErrRights, "to read, a role needs `GRANT USAGE ON SCHEMA tacho` and "+
			"`GRANT SELECT ON ALL TABLES IN SCHEMA tacho`")
	case hasState(answer, noPrivilege):
		return advise(ErrRights, "to write, use the role that owns the database, or one that is a member of it")
	case hasState(answer, readOnlyTransaction):
		return advise(store.ErrUnwritable, "to write, use the primary server, and a role that is not read-only")
	case hasState(answer, duplicateTable):
		return advise(store.ErrForeign, "its schema \"tacho\" is another program's, so choose another database")
	case hasState(answer, diskFull):
		return advise(store.ErrDisk, "free some space on the server")
	case hasState(answer, lockNotAvailable, transactionRollback):
		return advise(store.ErrLocked, "if this lasts, look in pg_stat_activity for a transaction that was left open")
	case hasState(answer, tooManyConnections):
		return advise(ErrUnreachable, "raise the server's max_connections, or the role's limit")
	case hasState(answer, serverGoingAway, connectionException):
		return advise(ErrUnreachable, "try again once the server is up")
	case connecting && hasState(answer, badNameOrSyntax, dataException):
		// The server would quote the option, which may be the rest of a password with an & in it.
		return failure(ErrURL, "store %s does not accept an option of the URL; check what follows its ?, "+
			"and in a password write & as %%26", p.name)
	}
	return failure(nil, "store %s: %s (SQLSTATE %s)", p.name, answer.Message, answer.Code)
}
