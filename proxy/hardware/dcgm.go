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

type exporter struct {
	client probe.Client
	path   string
}

// DCGM reads the GPUs that a dcgm-exporter describes at page.
func DCGM(page *url.URL, transport http.RoundTripper) Source {
	root := &url.URL{Scheme: page.Scheme, User: page.User, Host: page.Host}
	path := page.RequestURI()
	if path == "/" {
		path = "/metrics"
	}
	return exporter{probe.Client{Root: root, Transport: transport, UserAgent: "tacho"}, path}
}

// blank is where DCGM's codes for "no value" start, in a 32-bit field.
const blank = 0x7ffffff0

func (e exporter) read(ctx context.Context) ([]reading, error) {
	metrics, err := e.client.Scrape(ctx, e.path)
	if errors.Is(err, probe.ErrRefused) {
		return nil, errors.New("dcgm_url wants a password; put it in the URL")
	} else if err != nil {
		return nil, fmt.Errorf("dcgm_url: %w", err)
	}
	gpus := map[string]reading{}
	each := func(field string, limit float64, set func(*reading, float64)) {
		for _, s := range metrics["DCGM_FI_DEV_"+field] {
			if uuid := record.Name(cmp.Or(s.Labels["UUID"], s.Labels["uuid"])); uuid != "" && s.Value < limit {
				r := gpus[uuid]
				r.Index, _ = strconv.Atoi(s.Labels["gpu"]) // then only the UUID selects it
				r.UUID, r.Name, r.Driver = uuid, s.Labels["modelName"], s.Labels["DCGM_FI_DRIVER_VERSION"]
				set(&r, s.Value)
				gpus[uuid] = r
			}
		}
	}
	each("GPU_UTIL", 101, func(r *reading, v float64) { r.UtilPercent = record.Some(v) })
	each("FB_USED", blank, func(r *reading, v float64) { r.MemoryMiB = record.Some(int64(v)) })
	each("POWER_USAGE", blank, func(r *reading, v float64) { r.PowerW = record.Some(v) })
	each("GPU_TEMP", blank, func(r *reading, v float64) { r.TemperatureC = record.Some(int64(v)) })
	each("TOTAL_ENERGY_CONSUMPTION", 1e18, func(r *reading, v float64) { r.EnergyJ = record.Some(v / 1000) })
	for _, field := range []string{"POWER_MGMT_LIMIT", "ENFORCED_POWER_LIMIT"} {
		each(field, blank, func(r *reading, v float64) { r.PowerLimitW = record.Some(int64(v)) })
	}
	for _, field := range []string{"CLOCK_THROTTLE_REASONS", "CLOCKS_EVENT_REASONS"} {
		each(field, blank, func(r *reading, v float64) { r.Throttled = record.Some(int64(v)&slowdownReasons != 0) })
	}
	return slices.SortedFunc(maps.Values(gpus), func(a, b reading) int { return cmp.Compare(a.UUID, b.UUID) }), nil
}
