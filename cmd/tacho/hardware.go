package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"tacho/proxy/hardware"
)

const nvmlCommandName = "sample-nvml"

// localGPUs reads the GPUs of this machine. NVIDIA's driver is C code, which can take
// its process down, so it gets one of its own.
func localGPUs() hardware.Source {
	// gopsutil, which describes the rest of the machine, goes by that variable too.
	sysfs := cmp.Or(os.Getenv("HOST_SYS"), "/sys")
	return hardware.Local(sysfs, hardware.NVMLInChild(nvmlCommandName))
}

// nvmlCommand is that process. It reads no settings.
func nvmlCommand() *cobra.Command {
	return &cobra.Command{
		Use:    nvmlCommandName,
		Short:  "Read the GPUs for the tacho that started this one",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return hardware.ServeNVML() },
	}
}
