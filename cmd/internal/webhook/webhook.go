// Package webhook posts to the chat channel or receiver that a setting names.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Timeout is the longest that a post takes.
const Timeout = 30 * time.Second

// A Sender posts to one place.
type Sender struct {
	// Setting is the name that its settings share, before _url and _format.
	Setting string
	// URL is a secret, and is in no error.
	URL *url.URL
	// Slack asks for the text alone, in the format of Slack's incoming webhooks.
	Slack     bool
	Transport http.RoundTripper
}

// A slackMessage has its markup turned off, so that a client's name cannot format it.
type slackMessage struct {
	Text   Text `json:"text"`
	Markup bool `json:"mrkdwn"`
}

// Post sends the document as JSON, or to Slack only the text.
func (s *Sender) Post(ctx context.Context, text Text, document any) error {
	if s.Slack {
		document = slackMessage{Text: text}
	}
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL.String(), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%s_url is not valid", s.Setting)
	}
	req.Header.Set("Content-Type", "application/json")
	client := &http.Client{
		Transport: s.Transport,
		Timeout:   Timeout,
		// A redirect would turn the POST into a GET, and its success would be a lie.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered %d; check %s_url and %[2]s_format", resp.StatusCode, s.Setting)
	}
	return nil
}
