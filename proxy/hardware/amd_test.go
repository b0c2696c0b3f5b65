package hardware

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tacho/store/record"
)

// files are a folder's, by their path in it.
type files map[string]string

func (f files) write(t *testing.T, folder string) {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func radeon() files {
	return files{
		"device":                      "0x744c",
		"revision":                    "0xc8",
		"unique_id":                   "5a1f3c0de4b2a907",
		"power/runtime_status":        "active",
		"gpu_busy_percent":            "97",
		"mem_info_vram_used":          "21474836480",
		"hwmon/hwmon3/power1_average": "312500000",
		"hwmon/hwmon3/power1_cap":     "327000000",
		"hwmon/hwmon3/temp1_input":    "64000",
		"hwmon/hwmon3/temp2_input":    "88000",
	}
}

func integrated() files {
	return files{
		"device":                    "0x164e",
		"unique_id":                 "0000000000000001",
		"hwmon/hwmon1/in1_label":    "vddnb",
		"hwmon/hwmon1/power1_input": "41000000",
	}
}

func cardFolder(sysfs, driver string, bus int) string {
	return filepath.Join(sysfs, "bus/pci/drivers", driver, fmt.Sprintf("0000:%02x:00.0", bus))
}

// amdMachine writes a sysfs with those cards.
func amdMachine(t *testing.T, cards ...files) *amdgpu {
	t.Helper()
	sysfs := t.TempDir()
	files{
		"module/amdgpu/version":       "6.16.6",
		"bus/pci/drivers/amdgpu/bind": "",
		"names":                       "1.0.0\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT",
	}.write(t, sysfs)
	for bus, card := range cards {
		card.write(t, cardFolder(sysfs, "amdgpu", bus))
	}
	source, ok := Local(sysfs, nil).(*amdgpu)
	if !ok {
		t.Fatal("the cards were not found")
	}
	source.namesFile = filepath.Join(sysfs, "names")
	return source
}

func readWatched(t *testing.T, source Source, names ...string) []reading {
	t.Helper()
	gpus, err := newWatcher(WatchOptions{Source: source, GPUs: names}).read()
	if err != nil {
		t.Fatal(err)
	}
	return gpus
}

func TestAMDCardsAreRead(t *testing.T) {
	instinct := files{
		"product_name":              "AMD Instinct MI300X",
		"unique_id":                 "00000000000000b2",
		"gpu_busy_percent":          "0",
		"hwmon/hwmon9/power1_input": "131000000",
		"hwmon/hwmon9/power1_cap":   "750000000",
		"hwmon/hwmon9/temp2_input":  "41600",
	}
	bare := files{"device": "0x67df"}
	garbled := files{
		"unique_id":                   "00000000000000b3",
		"gpu_busy_percent":            "65535",
		"mem_info_vram_used":          "",
		"hwmon/hwmon0/power1_average": "N/A",
		"hwmon/hwmon0/power1_cap":     "0",
	}
	hostname, _ := os.Hostname()
	const driver = "amdgpu 6.16.6"
	want := []reading{
		{
			UUID: "GPU-5a1f3c0de4b2a907", Name: "AMD Radeon RX 7900 XTX", Driver: driver,
			UtilPercent: record.Some(97.0), MemoryMiB: record.Some[int64](20480), PowerW: record.Some(312.5),
			PowerLimitW: record.Some[int64](327), TemperatureC: record.Some[int64](64),
		},
		{
			Index: 1, UUID: "GPU-00000000000000b2", Name: "AMD Instinct MI300X", Driver: driver,
			UtilPercent: record.Some(0.0), PowerW: record.Some(131.0), InstantW: record.Some(131.0),
			PowerLimitW: record.Some[int64](750), TemperatureC: record.Some[int64](42),
		},
		{Index: 2, UUID: hostname + "/0000:02:00.0", Name: "AMD GPU 67df", Driver: driver},
		{Index: 3, UUID: "GPU-00000000000000b3", Name: "AMD GPU", Driver: driver},
	}
	if diff := cmp.Diff(want, readWatched(t, amdMachine(t, radeon(), instinct, bare, garbled))); diff != "" {
		t.Error(diff)
	}
}

func TestASleepingCardIsIdleAndKeepsItsDescription(t *testing.T) {
	source := amdMachine(t, radeon())
	awake := readWatched(t, source)
	files{"power/runtime_status": "suspended", "unique_id": ""}.write(t, cardFolder(source.sysfs, "amdgpu", 0))
	asleep := readWatched(t, source)
	if r := asleep[0]; r.UtilPercent != record.Some(0.0) || r.PowerW != record.Some(0.0) || r.UUID != awake[0].UUID {
		t.Errorf("got %+v", r)
	}
	if diff := cmp.Diff(gpuTraits(awake), gpuTraits(asleep)); diff != "" {
		t.Error(diff)
	}
}

func TestAProcessorsGraphicsCountOnlyAloneOrByName(t *testing.T) {
	both := amdMachine(t, integrated(), radeon())
	for name, c := range map[string]struct {
		gpus []reading
		want string
	}{
		"beside a card": {gpus: readWatched(t, both), want: "AMD Radeon RX 7900 XTX"},
		"by index":      {gpus: readWatched(t, both, "0"), want: "AMD GPU 164e"},
		"alone":         {gpus: readWatched(t, amdMachine(t, integrated())), want: "AMD GPU 164e"},
	} {
		if got := gpuTraits(c.gpus)[record.TraitGPU]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNVIDIAIsReadWhereItHasACardOrAMDHasNone(t *testing.T) {
	nvidia := NVML()
	mixed := amdMachine(t, integrated()).sysfs
	files{"device": "0x2684"}.write(t, cardFolder(mixed, "nvidia", 1))
	if Local(mixed, nvidia) != nvidia || Local(t.TempDir(), nvidia) != nvidia {
		t.Error("the amdgpu driver was chosen")
	}
}

func TestAnAMDCardIsSampledUntilItGoes(t *testing.T) {
	source := amdMachine(t, radeon())
	var samples []record.GPUSample
	var fault error
	w := newWatcher(WatchOptions{
		Source: source,
		Sample: func(s record.GPUSample) { samples = append(samples, s) },
		Traits: func(record.Traits) {},
		Fault:  func(err error) { fault = err },
	})
	w.step()
	w.step()
	if err := os.RemoveAll(cardFolder(source.sysfs, "amdgpu", 0)); err != nil {
		t.Fatal(err)
	}
	w.step()
	if len(samples) != 1 || !samples[0].PowerW.Known || samples[0].EnergyJ.Known {
		t.Errorf("want one sample with power and no counter of energy, got %+v", samples)
	}
	if fault == nil || !strings.Contains(fault.Error(), "amd-smi") {
		t.Errorf("the fault is %v", fault)
	}
}
