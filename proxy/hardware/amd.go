package hardware

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/host"

	"tacho/store/record"
)

// Local returns the source of this machine's GPUs: the amdgpu driver's files under sysfs where that
// driver has a card and NVIDIA's has none, and otherwise nvidia.
func Local(sysfs string, nvidia Source) Source {
	// Many NVIDIA machines have an AMD processor with graphics of its own.
	if len(devicesOf(sysfs, "nvidia")) > 0 || len(devicesOf(sysfs, "amdgpu")) == 0 {
		return nvidia
	}
	return &amdgpu{sysfs: sysfs, namesFile: libdrmNames, cards: map[string]*amdCard{}}
}

// devicesOf returns the folders of a driver's cards, in the order of their PCI addresses. Unlike
// class/drm, it lists neither connectors nor the partitions of a card.
func devicesOf(sysfs, driver string) []string {
	folders, _ := filepath.Glob(filepath.Join(sysfs, "bus/pci/drivers", driver, "*:*")) // the pattern is sound
	return folders
}

// amdgpu reads the files that the kernel describes in Documentation/gpu/amdgpu. Which of them a
// card has differs from model to model, and a read fails while it is being reset.
type amdgpu struct {
	sysfs, namesFile string

	mu sync.Mutex
	// cards are by their folder.
	cards map[string]*amdCard
}

// An amdCard is what must not come and go with a failed read, as it would pass for a new environment.
type amdCard struct {
	index            int
	id, name, driver string
	powerLimitW      record.Opt[int64]
}

func (a *amdgpu) read(context.Context) (gpus []reading, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, device := range devicesOf(a.sysfs, "amdgpu") {
		if a.cards[device] == nil {
			a.cards[device] = a.identify(device)
		}
		gpus = append(gpus, a.cards[device].read(device))
	}
	return gpus, nil
}

func (a *amdgpu) identify(device string) *amdCard {
	card := &amdCard{index: len(a.cards), name: amdName(device, a.namesFile)}
	if unique := readText(device, "unique_id"); unique != "" {
		card.id = "GPU-" + unique
	} else {
		// The address alone is the same on every machine of a fleet.
		hostname, _ := os.Hostname()
		card.id = hostname + "/" + filepath.Base(device)
	}
	// Only AMD's own package of the driver has a version apart from the kernel's.
	kernel, _ := host.KernelVersion()
	card.driver = "amdgpu " + cmp.Or(readText(a.sysfs, "module/amdgpu/version"), "of Linux "+kernel)
	return card
}

func (c *amdCard) read(device string) reading {
	r := reading{Index: c.index, UUID: c.id, Name: c.name, Driver: c.driver}
	r.MemoryMiB = whole(readNumber(device, "mem_info_vram_used", 1<<20))
	hwmon := hwmonOf(device)
	// Only a processor's graphics have a northbridge, whose voltage this is.
	r.Integrated = readText(hwmon, "in1_label") == "vddnb"
	if readText(device, "power/runtime_status") == "suspended" {
		// Older kernels wake a card to read its sensors, and newer ones refuse. Its chip is powered
		// off. Left unknown, the hours of sleep would be priced at the mean of the waking ones.
		r.UtilPercent = record.Some(0.0)
		r.PowerW = record.Some(0.0)
	} else {
		c.readSensors(&r, device, hwmon)
	}
	r.PowerLimitW = c.powerLimitW
	return r
}

func (c *amdCard) readSensors(r *reading, device, hwmon string) {
	const micro, milli = 1e6, 1e3
	if busy := readNumber(device, "gpu_busy_percent", 1); busy.V <= 100 {
		r.UtilPercent = busy
	}
	r.InstantW = readNumber(hwmon, "power1_input", micro)
	r.PowerW = readNumber(hwmon, "power1_average", micro).Or(r.InstantW)
	if limit := readNumber(hwmon, "power1_cap", micro); limit.V > 0 {
		c.powerLimitW = whole(limit)
	}
	// The first is the die's edge. An MI300 has only the second, its hottest spot.
	r.TemperatureC = whole(readNumber(hwmon, "temp1_input", milli).Or(readNumber(hwmon, "temp2_input", milli)))
}

// hwmonOf returns the folder of a card's sensors, which may not exist.
func hwmonOf(device string) string {
	parent := filepath.Join(device, "hwmon")
	if entries, _ := os.ReadDir(parent); len(entries) > 0 {
		return filepath.Join(parent, entries[0].Name())
	}
	return parent
}

// readText returns nothing for a file that cannot be read.
func readText(folder, name string) string {
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.TrimSpace(string(text))
}

// readNumber returns a file's number divided by perUnit.
func readNumber(folder, name string, perUnit float64) record.Opt[float64] {
	n, err := strconv.ParseUint(readText(folder, name), 10, 64)
	return record.Opt[float64]{V: float64(n) / perUnit, Known: err == nil}
}

func whole(v record.Opt[float64]) record.Opt[int64] {
	return record.Opt[int64]{V: int64(v.V + 0.5), Known: v.Known}
}
