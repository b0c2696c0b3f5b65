package config

import "cmp"

// Alerts says where `serve` posts what is going wrong now.
type Alerts struct {
	AlertWebhookURL URL `key:"alert_webhook_url"`
	// AlertWebhookFormat is empty unless it was set; see [Config.AlertFormat].
	AlertWebhookFormat string `key:"alert_webhook_format" oneof:"json, slack"`
}

// AlertFormat is "json" or "slack".
func (c *Config) AlertFormat() string { return cmp.Or(c.AlertWebhookFormat, c.WebhookFormat, "json") }
