package hardware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"tacho/proxy/internal/probe"
	"tacho/store/record"
)

// An exporter's page is the root of its client.
type exporter struct{ client probe.Client }

// DCGM reads the GPUs that a dcgm-exporter describes at page.
func DCGM(page *url.URL, transport http.RoundTripper) Source {
	root := *page
	if root.RequestURI() == "/" {
		root.Path = "/metrics"
	}
	return exporter{client: probe.Client{Root: &root, Transport: transport, UserAgent: "tacho"}}
}

// DCGM's codes for "no value" start here, in a 32-bit field and in a double.
const (
	blank      = 0x7ffffff0
	blankFloat = 1 << 47
)

func (e exporter) read(ctx context.Context) ([]reading, error) {
	metrics, err := e.client.Scrape(ctx, "?"+e.client.Root.RawQuery)
	if errors.Is(err, probe.ErrRefused) {
		return nil, errors.New("dcgm_url wants a password; put it in the URL")
	} else if err != nil {
		return nil, fmt.Errorf("dcgm_url: %w", err)
	}
	page := dcgmPage{metrics: metrics, gpus: map[string]*reading{}}
	page.each("GPU_UTIL", 101, func(r *reading, v float64) { r.UtilPercent = record.Some(v) })
	page.each("FB_USED", blank, func(r *reading, v float64) { r.MemoryMiB = record.Some(int64(v)) })
	page.each("POWER_USAGE", blank, func(r *reading, v float64) { r.PowerW = record.Some(v) })
	page.each("POWER_USAGE_INSTANT", blank, func(r *reading, v float64) { r.InstantW = record.Some(v) })
	page.each("GPU_TEMP", blank, func(r *reading, v float64) { r.TemperatureC = record.Some(int64(v)) })
	page.each("TOTAL_ENERGY_CONSUMPTION", blankFloat, func(r *reading, millijoules float64) {
		// A counter that stays at zero does not count.
		r.EnergyJ = record.Opt[float64]{V: millijoules / 1000, Known: millijoules > 0}
	})
	for _, field := range []string{"POWER_MGMT_LIMIT", "ENFORCED_POWER_LIMIT"} {
		page.each(field, blank, func(r *reading, v float64) { r.PowerLimitW = record.Some(int64(v)) })
	}
	for _, field := range []string{"CLOCK_THROTTLE_REASONS", "CLOCKS_EVENT_REASONS"} {
		page.each(field, blank, func(r *reading, v float64) {
			r.Throttled = record.Some(int64(v)&slowdownReasons != 0)
		})
	}
	var gpus []reading
	for _, uuid := range slices.Sorted(maps.Keys(page.gpus)) {
		gpus = append(gpus, *page.gpus[uuid])
	}
	return gpus, nil
}

// A dcgmPage turns an exporter's series into a reading for each board.
type dcgmPage struct {
	metrics probe.Metrics
	gpus    map[string]*reading
}

// each calls set with each board's value of a field, if that is below limit.
func (p dcgmPage) each(field string, limit float64, set func(*reading, float64)) {
	// Under MIG a board has a series for each instance, and under Kubernetes
	// either can have one for each pod that shares it.
	boards := map[*reading]map[string]float64{}
	for _, series := range p.metrics["DCGM_FI_DEV_"+field] {
		uuid := record.Name(cmp.Or(series.Labels["UUID"], series.Labels["uuid"]))
		if valid := series.Value >= 0 && series.Value < limit; uuid == "" || !valid {
			continue
		}
		r := p.board(uuid, series.Labels)
		if boards[r] == nil {
			boards[r] = map[string]float64{}
		}
		boards[r][series.Labels["GPU_I_ID"]] = series.Value
	}
	for r, instances := range boards {
		set(r, wholeBoard(field, instances))
	}
}

func (p dcgmPage) board(uuid string, labels map[string]string) *reading {
	r := p.gpus[uuid]
	if r == nil {
		r = &reading{UUID: uuid, Cached: true}
		r.Index, _ = strconv.Atoi(labels["gpu"]) // then only the UUID selects it
		p.gpus[uuid] = r
	}
	r.Name = cmp.Or(r.Name, labels["modelName"])
	r.Driver = cmp.Or(r.Driver, labels["DCGM_FI_DRIVER_VERSION"])
	return r
}

// wholeBoard joins the values of a board's MIG instances, by their ids. Each has
// memory of its own, but repeats the board's power, energy and temperature.
func wholeBoard(field string, instances map[string]float64) float64 {
	if whole, ok := instances[""]; ok {
		return whole
	}
	var sum, highest float64
	for _, value := range instances {
		sum += value
		highest = max(highest, value)
	}
	if field == "FB_USED" {
		return sum
	}
	return highest
}
