package config

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
)

// Scheduled says when `serve` sends the report, and where to.
type Scheduled struct {
	ReportSchedule Cron   `key:"report_schedule"`
	ReportFolder   Path   `key:"report_folder"`
	ReportFormat   string `key:"report_format" oneof:"html, markdown, text, json"`
	WebhookURL     URL    `key:"webhook_url"`
	WebhookFormat  string `key:"webhook_format" oneof:"json, slack"`
}

// A Cron is a schedule in cron's spelling.
type Cron string

// UnmarshalText checks that it ever comes due.
func (c *Cron) UnmarshalText(text []byte) error {
	if schedule, err := cron.ParseStandard(string(text)); err != nil || schedule.Next(time.Now()).IsZero() {
		return fmt.Errorf(`%q is no schedule; give cron's five fields, like "0 8 * * mon" for Mondays at 08:00`, text)
	}
	*c = Cron(text)
	return nil
}

// Schedule returns its times.
func (c Cron) Schedule() cron.Schedule {
	schedule, _ := cron.ParseStandard(string(c)) // it was checked when it was read
	return schedule
}
