package webui

import "github.com/gofiber/fiber/v2"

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
	if !s.authorised(c) {
		h.Error = "" // it names files
	}
	return c.JSON(h)
}
