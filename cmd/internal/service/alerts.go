package service

import (
	"context"
	"os"

	"tacho/cmd/internal/alert"
	"tacho/cmd/internal/handover"
)

// newAlerter returns nil unless alerts are asked for.
func (s *Service) newAlerter() *alert.Alerter {
	to := s.cfg.AlertWebhookURL.URL
	if to == nil {
		return nil
	}
	alerter := alert.New(alert.Options{
		Webhook:   s.newWebhook("alert_webhook", to, s.cfg.AlertFormat()),
		Upstreams: s.upstreamNames(),
		Report:    s.cfg.ReportOptions(),
		Live:      s.live,
		Health:    s.records.Health,
		StatePath: s.dbPath + "-alerts.json",
		Inherited: s.opts.Inherited.Alerts,
		Log:       s.log,
	})
	s.records.metrics.ShowAlerts(alerter.Status)
	return alerter
}

// startAlerts runs them until ctx ends.
func (s *Service) startAlerts(ctx context.Context) {
	if alerts := s.records.alerts; alerts != nil {
		s.background.Go(func() { alerts.Run(ctx) })
	}
}

// handOver passes the alerts on with the ports, so that none is repeated or left open.
func (s *Service) handOver(ctx context.Context, process *handover.Process) (*os.Process, error) {
	alerts := s.records.alerts
	if alerts == nil {
		return process.HandOver(ctx, handover.State{})
	}
	successor, err := process.HandOver(ctx, handover.State{Alerts: alerts.StandBy(ctx)})
	if err != nil {
		alerts.Resume()
	}
	return successor, err
}
