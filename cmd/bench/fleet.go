package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
	"golang.org/x/sync/errgroup"

	"tacho/store"
	"tacho/store/postgres"
	"tacho/store/postgres/postgrestest"
	"tacho/store/record"
)

// sendingAtOnce is how many hosts fill the store at a time. Each rests while it makes rollups.
const sendingAtOnce = 10

// A fleetBench sets a week's report on a central store against the same on its hosts' files.
type fleetBench struct {
	weeks
	hosts, requests, rounds int

	lab *lab
}

func (b *fleetBench) run(ctx context.Context) (err error) {
	if b.hosts < 1 || b.requests < b.hosts {
		return errors.New("-fleet needs -hosts of 1 or more, and at least as many -requests")
	}
	if err := os.MkdirAll(b.folder, 0o700); err != nil {
		return err
	}
	if b.lab, err = newLab(false); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.lab.close()) }()
	b.tacho = b.lab.binary()
	server, err := postgrestest.Start(postgrestest.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	central, err := server.NewDatabase()
	if err != nil {
		return err
	}
	files := make([]string, b.hosts)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(sendingAtOnce)
	for host := range files {
		group.Go(func() (err error) {
			if files[host], err = b.hostFile(host); err != nil {
				return err
			}
			return b.send(groupCtx, files[host], central.URL)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// Autovacuum would have come by in a week, and must not during the measurement.
	if err := postgrestest.Exec(central.URL, "VACUUM ANALYZE"); err != nil {
		return err
	}
	reader, err := central.NewRole("reader", "pg_read_all_data")
	if err != nil {
		return err
	}
	return b.measure(reader, files)
}

// hostFile has a host's share of the requests, with their rollups.
func (b *fleetBench) hostFile(host int) (string, error) {
	each := b.requests / b.hosts
	return b.keep(fmt.Sprintf("gpu%02d-%d.db", host, each), func(path string) error {
		if _, err := costOf(importNothing(b.tacho, path)); err != nil {
			return err
		}
		if err := fillWeek(path, each, host*each); err != nil {
			return err
		}
		_, err := costOf(importNothing(b.tacho, path))
		return err
	})
}

// send runs `tacho serve` on a file until the store has all of its week's rollups.
func (b *fleetBench) send(ctx context.Context, path, url string) error {
	serve := b.lab.serving("tacho on "+path, b.tacho, path)
	plain := serve.command
	serve.command = func(addr string) *exec.Cmd {
		cmd := plain(addr)
		cmd.Env = append(os.Environ(), "TACHO_CENTRAL="+url)
		return cmd
	}
	defer serve.stop()
	if err := serve.start(); err != nil {
		return err
	}
	file, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	for deadline := time.Now().Add(time.Hour); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
		if done, err := hasArrived(ctx, file, url); done || err != nil {
			fmt.Fprintln(os.Stderr, "Sent", path)
			return err
		}
	}
	return fmt.Errorf("the store still lacks some of %s after an hour", path)
}

func hasArrived(ctx context.Context, file *store.DB, url string) (bool, error) {
	central, err := postgres.Open(ctx, url)
	if errors.Is(err, postgres.ErrEmpty) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer central.Close()
	members, err := central.Members(ctx)
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(members, func(m store.Member) bool {
		about, _ := m.Host(ctx) // a store's members have it at hand
		return about.Path == file.Path()
	})
	if i < 0 {
		return false, nil
	}
	want, wantErr := progressOf(ctx, file)
	got, gotErr := progressOf(ctx, members[i])
	return got == want, errors.Join(wantErr, gotErr)
}

// A progress is how much of the week a host has.
type progress struct{ requests, rollups int }

func progressOf(ctx context.Context, host store.Member) (progress, error) {
	from, _ := time.Parse(time.RFC3339, periods()[0].from) // constants
	to, _ := time.Parse(time.RFC3339, periods()[0].to)
	facts, err := host.Facts(ctx, record.Span{From: from, To: to})
	if err != nil {
		return progress{}, err
	}
	rolled, err := host.Rolled(ctx, record.Span{From: from, To: to})
	return progress{requests: facts.Requests, rollups: len(rolled)}, err
}

func (b *fleetBench) measure(url string, files []string) error {
	requests := b.requests / b.hosts * b.hosts
	out := table.NewWriter()
	out.AppendHeader(table.Row{fmt.Sprintf("%d hosts, %d requests", b.hosts, requests), "Measured", "Limit"})
	var central, local costs
	for range b.rounds {
		if err := central.addReportOn(b.tacho, []string{url}, periods()[1], requests); err != nil {
			return err
		}
		if err := local.addReportOn(b.tacho, files, periods()[1], requests); err != nil {
			return err
		}
	}
	if !bytes.Equal(central[0].output, local[0].output) {
		return fmt.Errorf("the report on the store differs from that on --db %s", strings.Join(files, " --db "))
	}
	wall, _ := central.over(local)
	out.AppendRows([]table.Row{
		{"A week's report on the store, without the server's CPU", central, "–"},
		{"The same on the hosts' files", local, "–"},
		{"The store ÷ the files, in time", fmt.Sprintf("%.1f×", wall), "3×"},
		{"Peak memory on the store", fmt.Sprintf("%.0f MB", central.peakMB()), "200 MB"},
	})
	fmt.Println(out.RenderMarkdown())
	return nil
}
