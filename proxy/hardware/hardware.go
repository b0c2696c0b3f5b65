// Package hardware samples GPUs and describes the machine. It runs beside the
// traffic, which does not notice a missing, failing or hung driver, nor with
// [NVMLInChild] one that crashes.
package hardware

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"tacho/store/record"
)

// A Source reads GPUs: [Local], [NVMLInChild], [NVML] or [DCGM]. A read may never return.
type Source interface {
	read(ctx context.Context) ([]reading, error)
}

// A supervised source runs a process for as long as anyone holds it. It spaces
// out its own retries, so a read after a failure costs nothing.
type supervised interface {
	hold() (release func())
}

// A reading is one GPU at one moment. Any figure may be unsupported. It comes
// from the child process as JSON.
type reading struct {
	Index                    int
	UUID, Name, Driver, CUDA string

	UtilPercent, PowerW, EnergyJ         record.Opt[float64]
	MemoryMiB, PowerLimitW, TemperatureC record.Opt[int64]
	Throttled                            record.Opt[bool]

	// BandwidthGBS is its memory's peak, or 0 if that is not known.
	BandwidthGBS int64
	// InstantW is the power right now, where PowerW may be the last second's mean.
	InstantW record.Opt[float64]
	// Cached is set if it was taken at some unknown time before it was read.
	Cached bool
	// Integrated is set for a processor's own graphics, whose power includes the processor's.
	Integrated bool
}

// slowdownReasons are the bits of NVML's clock event reasons that mean power or
// heat held the clocks down. Idling is a reason too, but no throttling.
const slowdownReasons = 0x4 | 0x8 | 0x20 | 0x40 | 0x80

// is reports whether the GPU is the one named by an index or a UUID.
func (r *reading) is(name string) bool {
	bare := func(uuid string) string { return strings.TrimPrefix(strings.ToLower(uuid), "gpu-") }
	return name == strconv.Itoa(r.Index) || bare(name) == bare(r.UUID)
}

func gpuTraits(gpus []reading) record.Traits {
	models := map[string]int{}
	limits := map[string]bool{}
	for _, g := range gpus {
		models[cmp.Or(g.Name, "unnamed GPU")]++
		if g.PowerLimitW.Known {
			limits[fmt.Sprint(g.PowerLimitW.V)] = true
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if models[name] > 1 {
			name = fmt.Sprintf("%d × %s", models[name], name)
		}
		names = append(names, name)
	}
	return record.Traits{
		record.TraitGPU:        strings.Join(names, ", "),
		record.TraitDriver:     gpus[0].Driver,
		record.TraitCUDA:       gpus[0].CUDA,
		record.TraitPowerLimit: strings.Join(slices.Sorted(maps.Keys(limits)), ", "),
		record.TraitBandwidth:  commonBandwidth(gpus),
	}
}

// commonBandwidth is empty for GPUs that differ, as nothing says which of them holds a model.
func commonBandwidth(gpus []reading) string {
	first := gpus[0].BandwidthGBS
	if first == 0 || slices.ContainsFunc(gpus, func(g reading) bool { return g.BandwidthGBS != first }) {
		return ""
	}
	return strconv.FormatInt(first, 10)
}

// Host describes this machine, leaving out what cannot be read.
func Host(ctx context.Context) record.Traits {
	traits := record.Traits{}
	if cpus, err := cpu.InfoWithContext(ctx); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		threads, _ := cpu.CountsWithContext(ctx, true) // runtime's count covers for it
		traits[record.TraitCPU] = fmt.Sprintf("%s, %d threads", cpus[0].ModelName, cmp.Or(threads, runtime.NumCPU()))
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		traits[record.TraitRAM] = humanize.IBytes(memory.Total)
	}
	if platform, _, version, err := host.PlatformInformationWithContext(ctx); err == nil {
		traits[record.TraitOS] = strings.TrimSpace(cmp.Or(platform, runtime.GOOS) + " " + version)
	}
	return traits
}
