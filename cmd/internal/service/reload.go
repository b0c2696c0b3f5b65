package service

import (
	"context"
	"os"
	"sync"
	"syscall"

	"tacho/cmd/internal/handover"
	"tacho/cmd/internal/weekly"
	"tacho/store"
)

// Run keeps the schedule, the sending, the rollups and the alerts, and hands over at a hangup. It
// returns when ctx ends, a proxy fails, or a successor has taken over and the last request here
// has finished.
func (s *Service) Run(ctx context.Context, process *handover.Process, hangups <-chan os.Signal) error {
	background, stopBackground := context.WithCancelCause(ctx)
	defer stopBackground(nil)
	s.background.Go(func() { s.unsetRemovedModels(background) })
	s.startSchedule(background)
	s.startSending(background)
	rollups := store.RollupOptions{Path: s.dbPath, Retention: s.cfg.Retention, Log: s.log}
	s.background.Go(func() { store.KeepRollups(background, rollups) })
	// The alerts outlast a handover, for as long as requests are left here.
	alerting, stopAlerting := context.WithCancel(ctx)
	defer stopAlerting()
	s.startAlerts(alerting)
	for {
		select {
		case <-ctx.Done():
			s.log.Info("stopping; requests in flight may finish", "grace", s.cfg.ShutdownGrace)
			return nil
		case err := <-s.failed:
			return err
		case <-hangups:
		}
		s.log.Info("reloading")
		successor, err := s.handOver(ctx, process)
		if err != nil {
			s.log.Error("the new process did not start; this one goes on as before", "cause", err)
			continue
		}
		s.log.Info("handed over; this process leaves once its requests have finished",
			"pid", os.Getpid(), "new_pid", successor.Pid)
		if len(hangups) > 0 {
			// It came too late for what the successor has read.
			_ = successor.Signal(syscall.SIGHUP) // it fails only if that has ended
		}
		stopBackground(weekly.ErrHandedOver)
		s.retire(ctx)
		return nil
	}
}

// retire leaves the ports and all sampling to the successor, and waits for the
// requests that are still here, or for ctx to end.
func (s *Service) retire(ctx context.Context) {
	s.records.Retire()
	s.sending.handedOver = true
	var draining sync.WaitGroup
	for _, r := range s.routes {
		draining.Go(func() { r.proxy.Drain(ctx) })
		draining.Go(r.stopWatchingGPUs)
	}
	draining.Go(func() { s.ui.drain(ctx) })
	draining.Wait()
}
