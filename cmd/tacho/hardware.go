package main

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/proxy"
	"tacho/proxy/hardware"
	"tacho/store/record"
)

const nvmlCommandName = "sample-nvml"

// localGPUs reads the GPUs of this machine. The driver is C code, which can take
// its process down, so it gets one of its own.
func localGPUs() hardware.Source { return hardware.NVMLInChild(nvmlCommandName) }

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

// gpuWatch returns how to watch u's GPUs, without callbacks. Its Source is nil
// if it is not known where they are.
func gpuWatch(cfg *config.Config, u *config.Upstream, local hardware.Source, rootCAs *x509.CertPool) hardware.WatchOptions {
	opts := hardware.WatchOptions{GPUs: u.GPUs, Every: time.Second}
	switch {
	case u.DCGM.URL != nil:
		opts.Source, opts.Every = hardware.DCGM(u.DCGM.URL, proxy.NewTransport(rootCAs)), 2*time.Second
	case cfg.UsesLocalGPUs(u):
		opts.Source = local
	}
	return opts
}

// settledTraits are those that hold for as long as a command runs.
func settledTraits(u *config.Upstream) []record.Trait {
	now, probed := time.Now(), record.Traits{}
	if u.OnThisMachine() {
		probed = hardware.Host(context.Background())
	}
	probed[record.TraitAddress] = u.Address()
	list := probed.List(now, u.Name, "", record.Probed)
	for model, traits := range u.Traits() {
		list = append(list, traits.List(now, u.Name, model, record.Configured)...)
	}
	return list
}

// watchGPUs returns nil if r has none to watch.
func (s *service) watchGPUs(r *route, local hardware.Source) *hardware.Watcher {
	opts := gpuWatch(s.cfg, &r.Upstream, local, s.rootCAs)
	if opts.Source == nil {
		return nil
	}
	opts.Log = s.log
	opts.Sample = func(sample record.GPUSample) {
		sample.Upstream = r.Name
		s.sink.GPUSample(sample)
	}
	opts.Traits = func(t record.Traits) { s.sink.Traits(t.List(time.Now(), r.Name, "", record.Probed)) }
	opts.Fault = func(err error) {
		go s.log.Warn("GPU not measured; traffic is unaffected", "upstream", r.Name, "cause", err)
	}
	return hardware.Watch(opts)
}
