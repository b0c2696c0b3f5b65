package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
)

// Scheduled says when `serve` sends the report, and where to.
type Scheduled struct {
	ReportSchedule string `key:"report_schedule"`
	ReportFolder   Path   `key:"report_folder"`
	ReportFormat   string `key:"report_format" oneof:"html, markdown, text, json"`
	WebhookURL     URL    `key:"webhook_url"`
	WebhookFormat  string `key:"webhook_format" oneof:"json, slack"`
}

// Schedule parses report_schedule.
func (s *Scheduled) Schedule() (cron.Schedule, error) {
	schedule, err := cron.ParseStandard(s.ReportSchedule)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		err = errors.New("that day never comes")
	}
	if err != nil {
		return nil, fmt.Errorf(`report_schedule: %w; give cron's five fields, like "0 8 * * mon" for Mondays at 08:00`, err)
	}
	return schedule, nil
}
