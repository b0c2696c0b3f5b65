package postgres

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"tacho/internal/wait"
	"tacho/store"
)

const (
	// senderName marks a host's sessions in pg_stat_activity.
	senderName = "tacho sender"
	// closePatience is how long Close waits for a store that does not answer.
	closePatience = 100 * time.Millisecond
)

// A Central is the store as one host sends to it: a [store.Central].
type Central struct {
	pool     *pool
	reader   *Store
	hostName string
	log      *slog.Logger
	// abandonedAfter is the age at which no sender waits for a delivery any more.
	abandonedAfter time.Duration

	// caughtUp holds the host's key once a delivery has left no request waiting.
	caughtUp chan int32

	connected bool
	// last is the latest delivery that was tried.
	last          store.Mark
	loggedRefusal string
}

// NewCentral fails only for a wrong URL. It connects later.
func NewCentral(url, hostName string, log *slog.Logger) (*Central, error) {
	config, err := poolConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.RuntimeParams["application_name"] = senderName
	p, err := poolOf(config)
	if err != nil {
		return nil, err
	}
	return &Central{
		pool:           p,
		reader:         newStore(p),
		hostName:       hostName,
		log:            log,
		abandonedAfter: store.DeliveryPatience,
		caughtUp:       make(chan int32, 1),
	}, nil
}

// String is the URL without its password.
func (c *Central) String() string { return c.pool.String() }

// Close lets go of the connections.
func (c *Central) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		c.pool.Close()
	}()
	wait.Closed(closed, closePatience)
}

// Connect creates or migrates the schema as needed.
func (c *Central) Connect(ctx context.Context) error {
	if c.connected {
		return nil
	}
	// The connections from before a failure may all be dead, and only a timeout each would tell.
	c.pool.Reset()
	if err := c.pool.migrate(ctx); err != nil {
		return err
	}
	// When a network fails in mid-delivery, the server waits for the rest for hours, and holds the
	// host's lock. No timeout of its own ends a COPY that waits so. A role may end its own sessions,
	// but a superuser may have taken that right away, and then this is left to TCP's keepalive.
	_, err := c.pool.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = $1
		AND wait_event_type = 'Client' AND xact_start < now() - $2::interval`, senderName, c.abandonedAfter)
	if err != nil && !hasState(err, noPrivilege) {
		return c.pool.explain(err)
	}
	c.connected = true
	return nil
}

// Deliver stores s and its mark in one transaction.
func (c *Central) Deliver(ctx context.Context, s *store.Shipment) (store.Mark, error) {
	// A serial vouches for the earlier ones of its session, so it must follow on from them.
	if s.After != c.last || c.last.Serial == 0 {
		c.last = store.Mark{Session: rand.Text()}
	}
	c.last.Serial++
	var in *delivery
	err := c.pool.update(ctx, func(tx pgx.Tx) (err error) {
		if in, err = c.begin(ctx, tx, s); err != nil {
			return err
		}
		if err := in.addAll(ctx, s); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `WITH waiting AS (UPDATE tacho.hosts SET unsent = $4 WHERE id = $1)
			INSERT INTO tacho.deliveries (host, session, serial) VALUES ($1, $2, $3)
			ON CONFLICT (host, session) DO UPDATE SET serial = excluded.serial`,
			in.host, c.last.Session, c.last.Serial, s.Unsent)
		return err
	})
	if err != nil {
		c.connected = false
		return store.Mark{}, err
	}
	if in.refusal != nil && in.refusal.Error() != c.loggedRefusal {
		c.log.Warn("the central store refused some rows for good, and took the others", "cause", in.refusal)
		c.loggedRefusal = in.refusal.Error()
	}
	if s.Unsent == 0 && len(c.caughtUp) == 0 {
		c.caughtUp <- in.host
	}
	return c.last, nil
}

// begin takes the host's lock, and checks that the store is still the one that s follows on from.
func (c *Central) begin(ctx context.Context, tx pgx.Tx, s *store.Shipment) (*delivery, error) {
	_, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '5s'")
	if err != nil {
		return nil, err
	}
	if _, err := c.pool.version(ctx, tx); err != nil {
		return nil, err
	}
	origin := Origin{Identity: s.Identity, Name: c.hostName, Path: s.Path, HashKeyID: s.HashKeyID}
	if origin.Name == "" {
		origin.Name = s.Identity
	}
	host, err := register(ctx, tx, origin)
	if err != nil {
		return nil, err
	}
	var serial int64
	err = tx.QueryRow(ctx, "SELECT coalesce(max(serial), 0) FROM tacho.deliveries WHERE host = $1 AND session = $2",
		host, s.After.Session).Scan(&serial)
	if err == nil && serial < s.After.Serial {
		err = store.ErrForgotten
	}
	return &delivery{tx: tx, host: host}, err
}
