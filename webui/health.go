package webui

import (
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/store"
	"tacho/store/record"
)

// A health is the body of /healthz.
type health struct {
	// Status is "ok", or "degraded" while records cannot be written.
	Status    string `json:"status"`
	Recording bool   `json:"recording"`
	Error     string `json:"error,omitempty"`
	Queued    int    `json:"queued_records"`
	Lost      int64  `json:"lost_records"`
	// LostReadings are samples and probes' results.
	LostReadings int64 `json:"lost_readings"`
	// Central is there if `central` is set. Its faults leave Status alone, as nothing is lost.
	Central *centralHealth `json:"central,omitempty"`
}

// A centralHealth's figures are null until the database has been read.
type centralHealth struct {
	State          store.SenderState   `json:"state"`
	Error          string              `json:"error,omitempty"`
	LagRecords     record.Opt[int64]   `json:"lag_records"`
	LagSeconds     record.Opt[float64] `json:"lag_seconds"`
	PrunedRecords  record.Opt[int64]   `json:"pruned_records"`
	PrunedReadings record.Opt[int64]   `json:"pruned_readings"`
}

func newCentralHealth(lag store.Lag) *centralHealth {
	h := &centralHealth{State: lag.State}
	if lag.Fault != nil {
		h.Error = lag.Fault.Error()
	}
	if lag.Known {
		h.LagRecords = record.Some(lag.Records)
		h.LagSeconds = record.Some(lag.Behind.Round(time.Millisecond).Seconds())
		h.PrunedRecords = record.Some(lag.PrunedRecords)
		h.PrunedReadings = record.Some(lag.PrunedReadings)
	}
	return h
}

func (s *Server) health() health {
	if s.opts.Health == nil {
		return health{Status: "ok"}
	}
	state := s.opts.Health()
	h := health{
		Status:       "ok",
		Recording:    state.Fault == nil,
		Queued:       state.Queued,
		Lost:         state.Lost,
		LostReadings: state.LostReadings,
	}
	if state.Fault != nil {
		h.Status, h.Error = "degraded", state.Fault.Error()
	}
	return h
}

// healthz answers 200 even when degraded: an orchestrator that restarted tacho
// over a full disk would break the traffic that still flows.
func (s *Server) healthz(c *fiber.Ctx) error {
	h := s.health()
	if s.opts.Lag != nil {
		h.Central = newCentralHealth(s.opts.Lag())
	}
	if !s.authorised(c) {
		// They name files and hosts.
		h.Error = ""
		if h.Central != nil {
			h.Central.Error = ""
		}
	}
	return c.JSON(h)
}
