//go:build linux && cgo

package hardware

import (
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"tacho/store/record"
)

func TestBandwidthIsThePublishedFigure(t *testing.T) {
	for _, c := range []struct {
		card            string
		bits, megahertz uint32
		published       float64
	}{
		{card: "H100 SXM, HBM3", bits: 5120, megahertz: 2619, published: 3350},
		{card: "A100 SXM 80 GB, HBM2e", bits: 5120, megahertz: 1593, published: 2039},
		{card: "L4, GDDR6", bits: 192, megahertz: 6251, published: 300},
		{card: "RTX 4090, GDDR6X", bits: 384, megahertz: 10501, published: 1008},
		{card: "RTX 5090, GDDR7", bits: 512, megahertz: 14001, published: 1792},
	} {
		if got := peakBandwidth(c.bits, c.megahertz); math.Abs(float64(got)/c.published-1) > 0.001 {
			t.Errorf("%s: %d GB/s, want %v", c.card, got, c.published)
		}
	}
}

// readsAsTheStandIn checks a sample of the stand-in's second GPU.
func readsAsTheStandIn(s record.GPUSample) bool {
	return near(s.UtilPercent, 50) && near(s.PowerW, 100) && s.MemoryMiB.Is(1024) &&
		s.TemperatureC.Is(61) && s.Throttled.Is(true) && s.EnergyJ.V > 0
}

func TestTheRealBindingsOnAStandInDriver(t *testing.T) {
	folder := t.TempDir()
	library := filepath.Join(folder, "libnvidia-ml.so.1")
	words := filepath.Join(folder, "words")
	// This file is built only with cgo, so cgo's compiler is there, whatever its name.
	compile := exec.Command("sh", "-c", `$(go env CC) -shared -fPIC -o "$0" ../../testdata/nvml/nvml.c`, library)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("FAKE_NVML", words)
	if _, err := (&driver{lib: nvml.New(nvml.WithLibraryPath(words))}).read(t.Context()); err == nil {
		t.Error("no error without a driver")
	}
	source := &driver{lib: nvml.New(nvml.WithLibraryPath(library))}
	// sample sums up a reading under each of the states.
	sample := func(states ...string) map[string]record.GPUSample {
		got := map[string]record.GPUSample{}
		w := newWatcher(WatchOptions{
			Source: source,
			Sample: func(s record.GPUSample) { got[s.GPU] = s },
			Traits: func(record.Traits) {},
			Fault:  func(error) {},
		})
		w.stop = func() {}
		for _, state := range states {
			os.WriteFile(words, []byte(state), 0o600)
			w.step()
		}
		close(w.done)
		w.Stop()
		described := record.Traits{
			record.TraitGPU:        "2 × Stand-in 9000",
			record.TraitCUDA:       "13.1",
			record.TraitDriver:     "580.95",
			record.TraitPowerLimit: "300",
			record.TraitBandwidth:  "1008",
		}
		if states[1] == "" && !maps.Equal(w.traits, described) {
			t.Error(w.traits)
		}
		return got
	}

	all := sample("", "")
	if !readsAsTheStandIn(all["GPU-fake-1"]) || !all["GPU-fake-0"].Throttled.Is(false) {
		t.Errorf("%+v", all)
	}
	for _, field := range []string{"util", "memory", "power", "limit", "energy", "temperature", "throttle"} {
		s := sample(field, field)["GPU-fake-0"]
		for name, known := range map[string]bool{
			"util":        s.UtilPercent.Known,
			"memory":      s.MemoryMiB.Known,
			"power":       s.PowerW.Known,
			"limit":       s.PowerLimitW.Known,
			"energy":      s.EnergyJ.Known,
			"temperature": s.TemperatureC.Known,
			"throttle":    s.Throttled.Known,
		} {
			if known == (name == field) {
				t.Errorf("without %s, %s is known: %v", field, name, known)
			}
		}
	}
	for state, want := range map[string]struct {
		instantW  record.Opt[float64]
		memoryMiB int64
	}{
		"rising": {instantW: record.Some(100.0), memoryMiB: 1024},
		"old":    {memoryMiB: 1504},
	} {
		os.WriteFile(words, []byte(state), 0o600)
		gpus, err := source.read(t.Context())
		if err != nil || gpus[0].InstantW != want.instantW || !gpus[0].MemoryMiB.Is(want.memoryMiB) {
			t.Errorf("%s: %+v, %v", state, gpus, err)
		}
	}
	for _, state := range []string{"bus", "mig", "mixed"} {
		os.WriteFile(words, []byte(state), 0o600)
		gpus, err := source.read(t.Context())
		if err != nil || gpuTraits(gpus)[record.TraitBandwidth] != "" {
			t.Errorf("%s gave a bandwidth: %+v, %v", state, gpus, err)
		}
	}
	if got := sample("lost", "lost"); len(got) != 1 || !got["GPU-fake-0"].PowerW.Known {
		t.Errorf("with a GPU lost: %+v", got)
	}
	if s := sample("", "reset")["GPU-fake-0"]; s.EnergyJ.Known || !near(s.Joules(), 100*s.Duration().Seconds()) {
		t.Errorf("across a reset: %+v", s)
	}

	os.WriteFile(words, []byte("hang"), 0o600)
	Watch(WatchOptions{
		Source: source,
		Every:  time.Millisecond,
		Sample: func(s record.GPUSample) { t.Errorf("a hung driver gave %+v", s) },
	}).Stop()
}
