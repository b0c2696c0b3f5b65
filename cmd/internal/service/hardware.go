package service

import (
	"crypto/x509"
	"time"

	"tacho/cmd/internal/config"
	"tacho/proxy"
	"tacho/proxy/hardware"
	"tacho/store/record"
)

// GPUWatch returns how to watch u's GPUs, without callbacks. Its Source is nil
// if it is not known where they are.
func GPUWatch(
	cfg *config.Config, u *config.Upstream, local hardware.Source, rootCAs *x509.CertPool,
) hardware.WatchOptions {
	opts := hardware.WatchOptions{GPUs: u.GPUs, Every: time.Second}
	switch {
	case u.DCGM.URL != nil:
		opts.Source = hardware.DCGM(u.DCGM.URL, proxy.NewTransport(rootCAs))
		opts.Every = 2 * time.Second
	case cfg.UsesLocalGPUs(u):
		opts.Source = local
	}
	return opts
}

// watchGPUs returns nil if r has none to watch.
func (s *Service) watchGPUs(r *route) *hardware.Watcher {
	opts := GPUWatch(s.cfg, &r.Upstream, s.opts.LocalGPUs, s.rootCAs)
	if opts.Source == nil {
		return nil
	}
	opts.Log = s.log
	opts.Sample = func(sample record.GPUSample) {
		sample.Upstream = r.Name
		s.records.GPUSample(sample)
	}
	opts.Traits = func(t record.Traits) { s.records.Traits(t.List(time.Now(), r.Name, "", record.Probed)) }
	opts.Fault = func(err error) {
		go s.log.Warn("GPU not measured; traffic is unaffected", "upstream", r.Name, "cause", err)
	}
	return hardware.Watch(opts)
}

func (r *route) stopWatchingGPUs() {
	if r.gpus != nil {
		r.gpus.Stop()
		r.gpus = nil
	}
}
