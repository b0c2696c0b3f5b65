package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"
)

// settle is long enough for tacho to write what it has queued, which is part of
// its cost.
const settle = 400 * time.Millisecond

// cpu is the microseconds that the contender's threads have run.
func (c *contender) cpu() (total float64) {
	if c.process == nil {
		return 0
	}
	// The process's own totals are only as fine as the clock's ticks.
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", c.process.Process.Pid))
	for _, thread := range threads {
		var nanoseconds float64
		if text, err := os.ReadFile(thread); err == nil {
			_, _ = fmt.Sscan(string(text), &nanoseconds) // the kernel writes a number
		}
		total += nanoseconds / 1000
	}
	return total
}

// cpuPer divides the CPU that a load takes by the units of work it reports.
func (c *contender) cpuPer(load func() (float64, error)) (float64, error) {
	before := c.cpu()
	units, err := load()
	time.Sleep(settle)
	return (c.cpu() - before) / units, err
}

func (c *contender) cpuPerRequest(length time.Duration) (float64, error) {
	if c.process == nil {
		return 0, nil
	}
	return c.cpuPer(func() (float64, error) { return c.hammer(32, length, small()) })
}

// cpuOver sends requests from eight clients.
func (c *contender) cpuOver(length time.Duration, next func() []byte) (float64, error) {
	if c.process == nil {
		return 0, nil
	}
	return c.cpuPer(func() (float64, error) {
		before := c.sent.Load()
		end := time.Now().Add(length)
		var group errgroup.Group
		for range 8 {
			group.Go(func() error {
				conn, err := c.dial()
				if err != nil {
					return err
				}
				defer conn.Close()
				for err == nil && time.Now().Before(end) {
					err = conn.do(next())
				}
				return err
			})
		}
		err := group.Wait()
		return float64(c.sent.Load() - before), err
	})
}

func (c *contender) cpuPerChunk(length time.Duration) (float64, error) {
	if c.process == nil {
		return 0, nil
	}
	chunks := int(length / pace)
	return c.cpuPer(func() (float64, error) {
		streams, err := c.hammer(64, 0, request("/paced", fmt.Sprint("say ", chunks), true))
		return streams * float64(chunks), err
	})
}

func (c *contender) rate(length time.Duration) (float64, error) {
	defer time.Sleep(settle)
	n, err := c.hammer(32, length, small())
	return n / length.Seconds(), err
}

// addedLatency alternates between the direct way and the contender.
func (l *lab) addedLatency(c *contender, length time.Duration) (float64, error) {
	if c.process == nil {
		return 0, nil
	}
	defer time.Sleep(settle)
	var conns [2]*client
	var took [2][]float64
	for i, to := range []*contender{l.direct, c} {
		var err error
		if conns[i], err = to.dial(); err != nil {
			return 0, err
		}
		defer conns[i].Close()
	}
	for req, end := small(), time.Now().Add(length); time.Now().Before(end); {
		for i, conn := range conns {
			start := time.Now()
			if err := conn.do(req); err != nil {
				return 0, err
			}
			took[i] = append(took[i], float64(time.Since(start).Nanoseconds())/1000)
		}
	}
	return median(took[1]) - median(took[0]), nil
}

// usage is the contender's resident memory in KB, and its open descriptors.
func (c *contender) usage() (kb float64, descriptors int32, err error) {
	p := &process.Process{Pid: int32(c.process.Process.Pid)}
	memory, err := p.MemoryInfo()
	if err != nil {
		return 0, 0, err
	}
	descriptors, err = p.NumFDs()
	return float64(memory.RSS) / 1000, descriptors, err
}

// memoryPerStream starts the contender afresh, so that it has no heap to reuse.
func (l *lab) memoryPerStream(c *contender, streams int) (float64, error) {
	if c.process == nil {
		return 0, nil
	}
	c.stop()
	if err := c.start(); err != nil {
		return 0, err
	}
	before, _, err := c.usage()
	req := request("", "say 20 fault hang", true)
	for i := 0; i < streams && err == nil; i++ {
		var conn *client
		if conn, err = c.dial(); err == nil {
			defer conn.Close()
			_, err = conn.begin(req)
		}
	}
	time.Sleep(settle)
	after, _, lost := c.usage()
	return (after - before) / float64(streams), errors.Join(err, lost)
}

// soak mixes small requests, whole streams and abandoned ones, and prints tacho's
// memory and descriptors ten times.
func (l *lab) soak(length time.Duration) error {
	var group errgroup.Group
	end := time.Now().Add(length)
	for range 32 {
		group.Go(func() error {
			for time.Now().Before(end) {
				conn, err := l.tacho.dial()
				if err != nil {
					return err
				}
				stream := request("/paced", fmt.Sprint("think 5 say ", rand.IntN(20)), true)
				err = errors.Join(conn.do(small()), conn.do(stream), conn.do(small()))
				_, left := conn.begin(stream)
				if err = errors.Join(err, left, conn.Close()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for i := range 10 {
		time.Sleep(length / 10)
		kb, descriptors, err := l.tacho.usage()
		if err != nil {
			return err
		}
		fmt.Printf("%v: %.1f MB, %d descriptors\n", length/10*time.Duration(i+1), kb/1000, descriptors)
	}
	return errors.Join(group.Wait(), l.reportLosses())
}
