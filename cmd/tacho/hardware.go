package main

import (
	"context"
	"crypto/x509"
	"time"

	"tacho/cmd/internal/config"
	"tacho/proxy"
	"tacho/proxy/hardware"
	"tacho/store/record"
)

// localGPUs reads the GPUs of this machine.
func localGPUs() hardware.Source { return hardware.NVML() }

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

// powerMeter measures the mean power of all of a watch's GPUs, from its call
// until that of the function it returns.
func powerMeter(opts hardware.WatchOptions, traits func(record.Traits)) func() record.Opt[float64] {
	if opts.Source == nil {
		return func() record.Opt[float64] { return record.Opt[float64]{} }
	}
	joules, seconds := map[string]float64{}, map[string]float64{}
	whole := true
	opts.Every, opts.Traits, opts.Fault = opts.Every/4, traits, func(error) { whole = false }
	opts.Sample = func(s record.GPUSample) {
		// A run can be shorter than the steps of an exporter's energy counter.
		if s.PowerW.Known {
			s.EnergyJ = record.Opt[float64]{}
		}
		whole = whole && s.Joules().Known
		joules[s.GPU] += s.Joules().V
		seconds[s.GPU] += s.Duration().Seconds()
	}
	watcher := hardware.Watch(opts)
	return func() (watts record.Opt[float64]) {
		if watcher.Stop(); whole {
			for gpu := range joules {
				watts = record.Some(watts.V + joules[gpu]/seconds[gpu])
			}
		}
		return watts
	}
}
