package hardware

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"tacho/store/record"
)

func near(got record.Opt[float64], want float64) bool {
	return got.Known && math.Abs(got.V-want) < 1e-6
}

func TestDCGM(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-a",modelName="H100"} 10
DCGM_FI_DEV_GPU_UTIL{gpu="1",UUID="GPU-b",modelName="H100",DCGM_FI_DRIVER_VERSION="580"} 2147483634
DCGM_FI_DEV_POWER_USAGE{gpu="1",UUID="GPU-b",modelName="H100",DCGM_FI_DRIVER_VERSION="580"} 70.5
`)
	}))
	defer server.Close()
	page, _ := url.Parse(server.URL)
	for _, name := range []string{"1", "gpu-B"} {
		var samples []record.GPUSample
		described := make(chan record.Traits, 1)
		w := Watch(WatchOptions{
			Source: DCGM(page, server.Client().Transport),
			GPUs:   []string{name},
			Every:  time.Hour,
			Sample: func(s record.GPUSample) { samples = append(samples, s) },
			Traits: func(t record.Traits) { described <- t },
		})
		traits := <-described
		w.Stop()
		if len(samples) != 1 || samples[0].UtilPercent.Known || !near(samples[0].PowerW, 70.5) ||
			traits[record.TraitDriver] != "580" {
			t.Errorf("%+v, %v", samples, traits)
		}
	}
}

func TestMIGInstancesMakeOneBoard(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `DCGM_FI_DEV_FB_USED{gpu="0",UUID="GPU-a",GPU_I_ID="1",pod="x"} 30000
DCGM_FI_DEV_FB_USED{gpu="0",UUID="GPU-a",GPU_I_ID="1",pod="y"} 30000
DCGM_FI_DEV_FB_USED{gpu="0",UUID="GPU-a",GPU_I_ID="2"} 12
DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="GPU-a",GPU_I_ID="1"} 200
DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="GPU-a",GPU_I_ID="2"} 200
DCGM_FI_DEV_FB_USED{gpu="1",UUID="GPU-b"} 500
DCGM_FI_DEV_FB_USED{gpu="1",UUID="GPU-b",GPU_I_ID="1"} 400
`)
	}))
	defer server.Close()
	page, _ := url.Parse(server.URL)
	gpus, err := DCGM(page, server.Client().Transport).read(t.Context())
	if err != nil || len(gpus) != 2 {
		t.Fatalf("%+v, %v", gpus, err)
	}
	if !gpus[0].MemoryMiB.Is(30012) || !near(gpus[0].PowerW, 200) || !gpus[1].MemoryMiB.Is(500) {
		t.Errorf("%+v", gpus)
	}
}

func TestTheExporterIsAskedForItsPageAsSpelt(t *testing.T) {
	asked := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI
	}))
	defer server.Close()
	for given, want := range map[string]string{
		"":                               "/metrics",
		"/":                              "/metrics",
		"/?a=1":                          "/?a=1",
		"/dcgm%3A9400/metrics?node=a%2F": "/dcgm%3A9400/metrics?node=a%2F",
	} {
		page, _ := url.Parse(server.URL + given)
		if _, err := DCGM(page, server.Client().Transport).read(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := <-asked; got != want {
			t.Errorf("for %q, the exporter was asked for %q", given, got)
		}
	}
}
