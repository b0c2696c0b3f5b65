package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"tacho/proxy/proxytest"
)

func TestAnAMDCardIsMeasuredAndNeedsNoCUDA(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const card = "sys/bus/pci/drivers/amdgpu/0000:03:00.0/"
	if err := os.MkdirAll(u.path(card+"hwmon/hwmon2"), 0o700); err != nil {
		t.Fatal(err)
	}
	u.write("sys/bus/pci/drivers/amdgpu/bind", "")
	u.write(card+"product_name", "Instinct MI210\n")
	u.write(card+"hwmon/hwmon2/power1_average", "250000000\n")
	u.write(card+"hwmon/hwmon2/power1_cap", "300000000\n")
	u.env = append(u.env, "HOST_SYS="+u.path("sys"))
	_, upstream := simulate(t, proxytest.Options{TokenTime: 5 * time.Millisecond})

	stamp := u.calibrate(upstream, quickShape+" --concurrency 1")
	check(t, stamp, `{"levels.0.power_w":250,"environment.values.gpu":"AMD Instinct MI210",
		"environment.values.power_limit_w":"300","environment.values.cuda":null}`)
	_, complaint, _ := u.try("report", "--strict")
	if !strings.Contains(complaint, "quantisation") || strings.Contains(complaint, "cuda") {
		t.Errorf("--strict says: %s", complaint)
	}
}
