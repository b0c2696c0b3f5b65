package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"time"
)

// A cost is what one run of a program took.
type cost struct {
	wall, cpu time.Duration
	peakMB    float64
	output    []byte
}

func costOf(command *exec.Cmd) (cost, error) {
	var output, complaints bytes.Buffer
	command.Stdout = &output
	command.Stderr = &complaints
	began := time.Now()
	if err := command.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w: %s", command, err, &complaints)
	}
	state := command.ProcessState
	return cost{
		wall:   time.Since(began),
		cpu:    state.UserTime() + state.SystemTime(),
		peakMB: peakOf(state),
		output: output.Bytes(),
	}, nil
}

// costs are one for each round.
type costs []cost

// over returns the median ratios, each taken within its round. A single run stands for all rounds.
func (cs costs) over(others costs) (wall, cpu float64) {
	var walls, cpus []float64
	for round := range max(len(cs), len(others)) {
		c := cs[round%len(cs)]
		other := others[round%len(others)]
		walls = append(walls, c.wall.Seconds()/other.wall.Seconds())
		cpus = append(cpus, c.cpu.Seconds()/other.cpu.Seconds())
	}
	return median(walls), median(cpus)
}

func (cs costs) peakMB() (peak float64) {
	for _, c := range cs {
		peak = max(peak, c.peakMB)
	}
	return peak
}

func (cs costs) String() string {
	var walls, cpus []float64
	for _, c := range cs {
		walls = append(walls, c.wall.Seconds())
		cpus = append(cpus, c.cpu.Seconds())
	}
	return fmt.Sprintf("%s s, %s s of CPU, %.0f MB", summary(walls, "%.2f"), summary(cpus, "%.2f"), cs.peakMB())
}
