package calibrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"tacho/proxy/internal/measure"
	"tacho/proxy/internal/probe"
	"tacho/store/record"
)

const (
	chatPath = "/v1/chat/completions"
	// maxSilence is the longest wait for a server's next byte. A cold model, or a
	// queue behind one slot, can take minutes.
	maxSilence = 15 * time.Minute
)

// A load is how the requests are made, as the warm-up found.
type load struct {
	words int // in a prompt
	// force asks for a set length. ascii keeps a forced answer valid UTF-8.
	force, ascii bool
	fingerprint  string
}

// warmUp loads the model, and learns how many words make a prompt of the wanted
// length with this tokenizer and template. None of it is in any figure.
func (c *Calibrator) warmUp(ctx context.Context) error {
	c.opts.Starting(1, 0)
	c.load.force = true
	short, err := c.request(ctx, 0, 4)
	if err != nil && ctx.Err() == nil {
		// A strict server rejects options that it does not know.
		c.load.force = c.model.Runtime != ""
		short, err = c.request(ctx, 0, 4)
	}
	if err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	c.result.Model, c.load.fingerprint = record.ModelName(cmp.Or(short.ServedModel, c.result.Model)), short.Fingerprint
	c.relearn(ctx)
	if err := c.checkWindow(); err != nil {
		return err
	}
	// No tokenizer makes eight tokens of each of these words, so this fits.
	c.load.words = c.opts.InputTokens/8 + 1
	for range 2 {
		// The first pass measures the words; the second warms up the real shape.
		r, err := c.goodRun(ctx, &record.Level{Concurrency: 1}, 0)
		if err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
		perWord := max(float64(r.replies[0].PromptTokens.V-short.PromptTokens.V)/float64(max(c.load.words, 1)), 1)
		c.load.words = max(int(float64(int64(c.opts.InputTokens)-short.PromptTokens.V)/perWord), 0)
	}
	return nil
}

// afterFailure changes the load if that may help. A small model that is kept
// from stopping can write bytes that llama.cpp then refuses to send.
func (c *Calibrator) afterFailure() {
	if c.model.Runtime == record.LlamaCpp && !c.load.ascii {
		c.load.ascii = true
		c.warn("After a failed run, answers were held to ASCII by a grammar, which can cost some speed.")
	}
}

// prompt starts with a random number, so that no two share a cached prefix.
func prompt(words int) string {
	vocabulary := strings.Fields(`river market winter engine garden letter bridge doctor island signal harbour forest
		window school animal copper valley motor paper stone cloud train field music light water house road city night
		bread glass horse salt rain ship king wall map coin farm tower storm clock child song wheel fire lake mountain`)
	var b strings.Builder
	fmt.Fprintf(&b, "%06d", rand.IntN(1e6))
	for range words {
		b.WriteString(" " + vocabulary[rand.IntN(len(vocabulary))])
	}
	return b.String() + "\nWrite a very long story from these words."
}

func (c *Calibrator) body(words, output int) []byte {
	request := struct {
		Model         string              `json:"model"`
		Messages      []map[string]string `json:"messages"`
		MaxTokens     int                 `json:"max_tokens"`
		Stream        bool                `json:"stream"`
		StreamOptions map[string]bool     `json:"stream_options"`
		IgnoreEOS     bool                `json:"ignore_eos,omitempty"`
		Grammar       string              `json:"grammar,omitempty"`
	}{Model: c.opts.Model, Messages: []map[string]string{{"role": "user", "content": prompt(words)}}, MaxTokens: output,
		Stream: true, StreamOptions: map[string]bool{"include_usage": true}, IgnoreEOS: c.load.force}
	if c.load.ascii {
		request.Grammar = "root ::= [ -~]+"
	}
	body, _ := json.Marshal(request) // these types always marshal
	return body
}

// request sends one request, and reads its reply as the proxy would.
func (c *Calibrator) request(ctx context.Context, words, output int) (*record.Request, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()

	body := c.body(words, output)
	req := c.client.NewRequest(ctx, chatPath, body)
	// The mark matters if the address given is itself a tacho's.
	req.Header.Set("X-Tacho-Purpose", record.PurposeCalibration)
	req.Close = true // llama.cpp drops the connection after a stream
	start := time.Now()
	resp, err := c.client.Transport.RoundTrip(req)
	if err != nil {
		return nil, errors.New("the server did not answer")
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, probe.ErrRefused
	default:
		return nil, fmt.Errorf("the server answered %d; check --model, and see its log", resp.StatusCode)
	}
	reply := measure.NewReply(measure.ReadRequest(measure.Recognise(chatPath, ""), body, strings.Clone), resp.Header)
	for buf := make([]byte, 16<<10); err == nil && !reply.Complete(); silence.Reset(maxSilence) {
		var n int
		n, err = resp.Body.Read(buf)
		reply.Write(buf[:n], time.Since(start))
		c.opts.Progress(strings.Count(string(buf[:n]), "data:"))
	}
	transfer := record.OK
	if err != nil && !errors.Is(err, io.EOF) {
		transfer = record.UpstreamError
	}
	rec := &record.Request{LatencyMS: record.Millis(time.Since(start)), Outcome: reply.End(transfer)}
	switch reply.Fill(rec, measure.Known{}); {
	case rec.Outcome != record.OK:
		return nil, errors.New("a reply broke off or held an error; see the server's log")
	case rec.CompletionSource != record.Reported || rec.CompletionTokens.V == 0:
		return nil, errors.New("the server reported no token counts, and a calibration uses no estimates; set capability instead")
	}
	return rec, nil
}
