package service

import (
	"context"
	"fmt"
	"time"

	"tacho/store"
	"tacho/store/postgres"
)

// lastSend is how long an exit waits for the central store.
const lastSend = time.Second

// A sending is the way to the central store. The zero value has none.
type sending struct {
	central *postgres.Central
	sender  *store.Sender
	// handedOver is set once a successor sends what this process still stores.
	handedOver bool
}

// readCentral checks the URL, and does not connect.
func (s *Service) readCentral() (err error) {
	if s.cfg.Central == "" {
		return nil
	}
	if s.sending.central, err = postgres.NewCentral(string(s.cfg.Central), s.cfg.Host(), s.log); err != nil {
		return fmt.Errorf("central: %w", err)
	}
	return nil
}

func (s *Service) newSender() {
	if s.sending.central != nil {
		s.sending.sender = store.NewSender(s.records.Writer, s.sending.central)
		s.records.metrics.ShowLag(s.sending.sender.Lag)
	}
}

// Central is the central store's URL without its password, or empty.
func (s *Service) Central() string {
	if s.sending.central == nil {
		return ""
	}
	return s.sending.central.String()
}

// startSending sends, and rolls up in the store, until ctx ends.
func (s *Service) startSending(ctx context.Context) {
	if sender := s.sending.sender; sender != nil {
		s.background.Go(func() { sender.Run(ctx) })
		s.background.Go(func() { s.sending.central.KeepRollups(ctx, s.dbPath) })
	}
}

// stop follows the writer's last write.
func (s *sending) stop() {
	if s.sender == nil {
		return
	}
	defer s.central.Close()
	if !s.handedOver {
		ctx, cancel := context.WithTimeout(context.Background(), lastSend)
		defer cancel()
		s.sender.SendLast(ctx)
	}
}
