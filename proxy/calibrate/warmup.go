package calibrate

import (
	"cmp"
	"context"

	"tacho/store/record"
)

// warmUp loads the model, and finds a workload that the server takes. None of it
// is in any figure.
func (c *Calibrator) warmUp(ctx context.Context) error {
	c.result.Workload = forcedChat()
	for {
		short, err := c.alone(ctx, shape{outputTokens: 4})
		if err != nil {
			return err
		}
		c.fingerprint = short.Fingerprint
		c.relearn(ctx)
		// A reply may only echo the name that was asked for.
		c.result.Model = record.ModelName(cmp.Or(c.model.Name, short.ServedModel, c.result.Model))
		if err := c.checkWindow(); err != nil {
			return err
		}
		path := c.result.Workload.Path
		err = c.fitPrompt(ctx, short.PromptTokens.V)
		// Another API has another template.
		if err != nil || c.result.Workload.Path == path {
			return err
		}
	}
}

// fitPrompt learns how many words make a prompt of the wanted length with this
// tokenizer, given the tokens of a prompt without any.
func (c *Calibrator) fitPrompt(ctx context.Context, overhead int64) error {
	// No tokenizer makes eight tokens of each of these words, so this fits.
	c.size = shape{words: c.opts.InputTokens/8 + 1, outputTokens: c.opts.OutputTokens}
	// The first pass measures the words; the second warms up the real shape.
	for range 2 {
		reply, err := c.alone(ctx, c.size)
		if err != nil {
			return err
		}
		perWord := max(float64(reply.PromptTokens.V-overhead)/float64(max(c.size.words, 1)), 1)
		c.size.words = max(int(float64(int64(c.opts.InputTokens)-overhead)/perWord), 0)
	}
	return nil
}

func (c *Calibrator) alone(ctx context.Context, size shape) (*record.Request, error) {
	r, err := c.goodRun(ctx, &attempt{concurrency: 1, size: size}, 0)
	if err != nil {
		return nil, err
	}
	return r.replies[0], nil
}
