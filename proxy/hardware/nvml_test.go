//go:build linux && cgo

package hardware

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"tacho/store/record"
)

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
		}
		if states[1] == "" && !maps.Equal(w.traits, described) {
			t.Error(w.traits)
		}
		return got
	}

	all := sample("", "")
	if s := all["GPU-fake-1"]; !near(s.UtilPercent, 50) || !near(s.PowerW, 100) || !s.MemoryMiB.Is(1024) ||
		!s.TemperatureC.Is(61) || !s.Throttled.Is(true) || !all["GPU-fake-0"].Throttled.Is(false) || s.EnergyJ.V <= 0 {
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
