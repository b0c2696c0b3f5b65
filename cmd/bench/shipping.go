package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/shirou/gopsutil/v4/process"

	"tacho/store"
	"tacho/store/postgres"
	"tacho/store/postgres/postgrestest"
)

const (
	// shippedRows are enough for every hour of the week to get a rollup.
	shippedRows   = 100_000
	backlogRounds = 3
)

// A shipBench measures sending to a central store. docs/central.md has the method.
type shipBench struct {
	*lab
	server *postgrestest.Server
	// figures has a value for each round, and names are its keys in order.
	figures map[string][]float64
	names   []string
}

func runShipping(ctx context.Context, rounds int, each time.Duration) (err error) {
	l, err := newLab(false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	server, err := postgrestest.Start(postgrestest.Options{Fsync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	b := &shipBench{lab: l, server: server, figures: map[string][]float64{}}
	// Traffic comes first, so that the server is not still tidying up after a bulk load.
	if err := b.traffic(ctx, rounds, each); err != nil {
		return err
	}
	for range min(rounds, backlogRounds) {
		if err := b.backlogRound(ctx); err != nil {
			return err
		}
	}
	for round, without := range b.figures[cpuWithout] {
		with := b.figures[cpuWith][round] + median(b.figures[hostRollups])
		b.note("CPU added to a request, with the rollups, % (at most 15)", 100*(with/without-1))
	}
	out := table.NewWriter()
	out.AppendHeader(table.Row{"Figure", "Median (range)"})
	for _, name := range b.names {
		out.AppendRow(table.Row{name, summary(b.figures[name], "%.3g")})
	}
	fmt.Println(out.RenderMarkdown())
	return nil
}

func (b *shipBench) note(name string, figure float64) {
	if b.figures[name] == nil {
		b.names = append(b.names, name)
	}
	b.figures[name] = append(b.figures[name], figure)
}

// These figures give another.
const (
	hostRollups = "Rollups for the store: the host's CPU, µs a row"
	cpuWithout  = "CPU per request without central, µs"
	cpuWith     = "CPU per request with central, µs"
)

// backlogRound sends a week to an empty store, and has psql copy the same rows to another.
func (b *shipBench) backlogRound(ctx context.Context) error {
	shipped, err := b.server.NewDatabase()
	if err != nil {
		return err
	}
	sending, rolling, err := b.ship(ctx, shipped)
	if err != nil {
		return err
	}
	copying, err := b.copyFrom(ctx, shipped)
	if err != nil {
		return err
	}
	perRow := func(d time.Duration) float64 { return float64(d.Microseconds()) / shippedRows }
	b.note("Shipping, thousand rows a second", 1000/perRow(sending.wall))
	b.note("psql's COPY, thousand rows a second", 1000/perRow(copying.wall))
	b.note("Shipping's rate ÷ COPY's (at least 0.33)", copying.wall.Seconds()/sending.wall.Seconds())
	b.note("The same by both sides' CPU time",
		(copying.host+copying.store).Seconds()/(sending.host+sending.store).Seconds())
	b.note("Shipping: the host's CPU, µs a row", perRow(sending.host))
	b.note("Shipping: the store's CPU, µs a row", perRow(sending.store))
	b.note(hostRollups, perRow(rolling.host))
	b.note("Rollups for the store: the store's CPU, µs a row", perRow(rolling.store))
	size, err := ask(ctx, shipped,
		"SELECT pg_total_relation_size('tacho.requests') + pg_total_relation_size('tacho.rollups')")
	b.note("The store's disk, bytes a row", float64(size)/shippedRows)
	return err
}

// An effort is the time that some work took, and the CPU time of each side.
type effort struct{ wall, host, store time.Duration }

func (b *shipBench) effortOf(work func() error) (effort, error) {
	host, server := ownCPU(), b.serverCPU()
	began := time.Now()
	err := work()
	wall := time.Since(began)
	return effort{wall: wall, host: ownCPU() - host, store: b.serverCPU() - server}, err
}

func ownCPU() time.Duration {
	self := contender{process: &exec.Cmd{Process: &os.Process{Pid: os.Getpid()}}}
	return time.Duration(self.cpu()) * time.Microsecond
}

// serverCPU is that of PostgreSQL's processes, with those that have ended.
func (b *shipBench) serverCPU() (total time.Duration) {
	const tick = 10 * time.Millisecond
	parent := &process.Process{Pid: int32(b.server.PID())}
	children, _ := parent.Children() // a server always has some
	for _, p := range append(children, parent) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
		if err != nil {
			continue // it has ended, and its parent has its time
		}
		// These are utime, stime, cutime and cstime.
		for _, field := range strings.Fields(string(stat))[13:17] {
			ticks, _ := strconv.Atoi(field) // the kernel writes a number
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

func (b *shipBench) ship(ctx context.Context, to *postgrestest.Database) (sending, rolling effort, err error) {
	path := filepath.Join(b.folder, to.Name+".db")
	week, err := weeks{folder: b.folder, release: b.binary(), tacho: b.binary()}.rolledUp(shippedRows)
	if err == nil {
		_, err = costOf(exec.Command("cp", week, path))
	}
	if err != nil {
		return sending, rolling, err
	}
	writer := store.NewWriter(store.WriterOptions{Path: path, Sent: true})
	defer func() { err = errors.Join(err, writer.Close(), os.Remove(path)) }()
	central, err := connect(ctx, to)
	if err != nil {
		return sending, rolling, err
	}
	defer central.Close()
	if sending, err = b.effortOf(func() error { return store.NewSender(writer, central).Send(ctx) }); err != nil {
		return sending, rolling, err
	}
	if stored, err := ask(ctx, to, countRequests); err != nil || stored != shippedRows {
		return sending, rolling, errors.Join(fmt.Errorf("the store has %d of %d rows", stored, shippedRows), err)
	}
	rolling, err = b.effortOf(func() error { return central.RollUp(ctx, path, func(time.Duration) {}) })
	return sending, rolling, err
}

// connect also makes the schema.
func connect(ctx context.Context, to *postgrestest.Database) (*postgres.Central, error) {
	central, err := postgres.NewCentral(to.URL, "bench", slog.Default())
	if err != nil {
		return nil, err
	}
	return central, central.Connect(ctx)
}

// copyFrom times psql's COPY of a store's requests into a new store, from a file.
func (b *shipBench) copyFrom(ctx context.Context, from *postgrestest.Database) (effort, error) {
	psql := func(on *postgrestest.Database, direction string) (cost, error) {
		command := fmt.Sprintf(`\copy tacho.requests %s '%s'`, direction, filepath.Join(b.folder, "requests.tsv"))
		return costOf(exec.Command(b.server.Program("psql"), "--no-psqlrc", "--command", command, on.URL))
	}
	if _, err := psql(from, "TO"); err != nil {
		return effort{}, err
	}
	to, err := b.server.NewDatabase()
	if err != nil {
		return effort{}, err
	}
	central, err := connect(ctx, to)
	if err != nil {
		return effort{}, err
	}
	central.Close()
	var client cost
	copying, err := b.effortOf(func() (err error) {
		client, err = psql(to, "FROM")
		return err
	})
	copying.host = client.cpu
	return copying, err
}

const countRequests = "SELECT count(*) FROM tacho.requests"

func ask(ctx context.Context, d *postgrestest.Database, query string) (number int64, err error) {
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		return 0, err
	}
	err = conn.QueryRow(ctx, query).Scan(&number)
	return number, errors.Join(err, conn.Close(ctx))
}

// traffic takes turns between a `serve` that sends and one that does not.
func (b *shipBench) traffic(ctx context.Context, rounds int, each time.Duration) error {
	d, err := b.server.NewDatabase()
	if err != nil {
		return err
	}
	sending := b.serving("tacho with central", b.binary(), filepath.Join(b.folder, "sending.db"))
	plain := sending.command
	sending.command = func(addr string) *exec.Cmd {
		command := plain(addr)
		command.Args = append(command.Args, "--central", d.URL)
		return command
	}
	defer sending.stop()
	if err := sending.start(); err != nil {
		return err
	}
	if err := b.trickle(ctx, sending, d); err != nil {
		return err
	}
	for range rounds {
		without, err := b.tacho.cpuPerRequest(each)
		if err != nil {
			return err
		}
		with, err := sending.cpuPer(func() (float64, error) {
			answered, err := sending.hammer(32, each, small())
			return answered, errors.Join(err, awaitRequests(ctx, d, sending.sent.Load()))
		})
		if err != nil {
			return err
		}
		b.note(cpuWithout, without)
		b.note(cpuWith, with)
	}
	return nil
}

// trickle measures the store's cost of a host as such, at a request a second.
func (b *shipBench) trickle(ctx context.Context, sending *contender, d *postgrestest.Database) error {
	const seconds = 10
	// The schema is made by then.
	if _, err := sending.hammer(1, 0, small()); err != nil {
		return err
	}
	if err := awaitRequests(ctx, d, 1); err != nil {
		return err
	}
	spent, err := b.effortOf(func() error {
		for range seconds {
			if _, err := sending.hammer(1, 0, small()); err != nil {
				return err
			}
			time.Sleep(time.Second)
		}
		return nil
	})
	b.note("A host with a request a second: the store's CPU, ms a second",
		1000*spent.store.Seconds()/spent.wall.Seconds())
	return err
}

func awaitRequests(ctx context.Context, d *postgrestest.Database, want int64) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(250 * time.Millisecond) {
		stored, err := ask(ctx, d, countRequests)
		if stored == want {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("the store has %d of %d requests", stored, want), err)
		}
	}
}
