package alert

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tacho/cmd/internal/webhook"
	"tacho/internal/wait"
	"tacho/report"
	"tacho/report/unit"
)

const (
	// longestPause is the most time between two tries, before jitter.
	longestPause = 20 * time.Second
	// giveUpAfter keeps a post that the webhook will never take from holding back all others.
	giveUpAfter = 24 * time.Hour
	// claimLasts outlasts any one try. An older claim is that of a process which has died.
	claimLasts = webhook.Timeout + 5*time.Second
)

// A payload is the body of a plain JSON post.
type payload struct {
	Status   string       `json:"status"`
	Kind     string       `json:"kind"`
	Upstream report.Name  `json:"upstream"`
	Since    time.Time    `json:"since"`
	Message  string       `json:"message"`
	Text     webhook.Text `json:"text"`
	Host     string       `json:"host"`
}

func (p *post) payload() payload {
	host, _ := os.Hostname() // the text reads well enough without
	subject := p.Kind
	if p.Upstream != "" {
		subject += " on " + unit.Plain(p.Upstream)
	}
	headline := []string{
		strings.ToUpper(p.Status) + ": " + subject,
		"since " + p.Since.Local().Format("2006-01-02 15:04 MST"),
		strings.TrimSpace("tacho " + host),
	}
	return payload{
		Status:   p.Status,
		Kind:     p.Kind,
		Upstream: report.Name(p.Upstream),
		Since:    p.Since,
		Message:  p.Message,
		Text:     webhook.Text(strings.Join(headline, " · ") + "\n" + p.Message),
		Host:     host,
	}
}

// keepDelivering empties the outbox, in order, until ctx ends.
func (a *Alerter) keepDelivering(ctx context.Context) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = time.Second
	pauses.Multiplier = 2
	pauses.MaxInterval = longestPause
	for ctx.Err() == nil {
		var tried bool
		err := a.guard.Run(func() (err error) {
			tried, err = a.deliverOldest(ctx)
			return err
		})
		switch {
		case err != nil:
			a.complaints.Do(func() {
				go a.opts.Log.Warn("an alert was not delivered; trying again", "cause", err)
			})
			wait.Sleep(ctx, pauses.NextBackOff())
		case tried:
			pauses.Reset()
		default:
			select {
			case <-ctx.Done():
			case <-a.judged:
			}
		}
	}
}

func (a *Alerter) deliverOldest(ctx context.Context) (tried bool, err error) {
	if len(a.ledger.current().Outbox) == 0 {
		return false, nil
	}
	var p post
	a.ledger.decide(func(s *state) { p, tried = s.claim(time.Now()) })
	if !tried {
		return false, nil
	}
	body := p.payload()
	// A post that is cut off may or may not have arrived, and would have to be sent again.
	err = a.opts.Webhook.Post(context.WithoutCancel(ctx), body.Text, body)
	if err != nil && time.Since(p.Queued) < giveUpAfter {
		a.ledger.note(func(s *state) { s.release(p.ID) })
		return true, err
	}
	a.ledger.note(func(s *state) { s.remove(p.ID) })
	// A log that blocks must not hold back the next alert.
	if err != nil {
		go a.opts.Log.Error("gave up on an alert", "status", p.Status, "kind", p.Kind, "cause", err)
	} else {
		go a.opts.Log.Info("delivered an alert", "status", p.Status, "kind", p.Kind, "upstream", p.Upstream)
	}
	return true, nil
}

// claim returns the oldest post, unless another process is sending it.
func (s *state) claim(now time.Time) (post, bool) {
	if len(s.Outbox) == 0 || now.Sub(s.Outbox[0].Claimed).Abs() < claimLasts {
		return post{}, false
	}
	s.Outbox[0].Claimed = now.UTC()
	return s.Outbox[0], true
}

func (s *state) release(id string) {
	if len(s.Outbox) > 0 && s.Outbox[0].ID == id {
		s.Outbox[0].Claimed = time.Time{}
	}
}

func (s *state) remove(id string) {
	s.Outbox = slices.DeleteFunc(s.Outbox, func(p post) bool { return p.ID == id })
}
