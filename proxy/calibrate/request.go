package calibrate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

const (
	// maxSilence is the longest wait for a server's next byte. A cold model, or a
	// queue behind one slot, can take minutes.
	maxSilence = 15 * time.Minute
	// maxLinger is the longest wait for a server to end a reply that is complete.
	maxLinger = time.Second
)

// request sends one request, and reads its reply as the proxy would.
func (c *Calibrator) request(ctx context.Context, size shape) (*record.Request, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()

	path := c.result.Workload.Path
	body := c.body(size)
	req := c.client.NewRequest(ctx, path, body)
	// The mark matters if the address given is itself a tacho's.
	req.Header.Set("X-Tacho-Purpose", record.PurposeCalibration)
	req.Close = true // llama.cpp drops the connection after a stream
	start := time.Now()
	resp, err := c.client.Transport.RoundTrip(req)
	if err != nil {
		return nil, errSilent
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		complaint, _ := io.ReadAll(io.LimitReader(resp.Body, maxComplaint)) // the status alone will do
		return nil, diagnose(resp.StatusCode, complaint)
	}

	reply := measure.NewReply(measure.ReadRequest(measure.Recognise(path, ""), body, strings.Clone), resp.Header)
	lines := bufio.NewReaderSize(resp.Body, 16<<10)
	var complaint []byte
	for (err == nil || errors.Is(err, bufio.ErrBufferFull)) && !reply.Complete() {
		var line []byte
		line, err = lines.ReadSlice('\n')
		silence.Reset(maxSilence)
		reply.Write(line, time.Since(start))
		if isComplaint(line) {
			complaint = bytes.Clone(line)
		}
		if bytes.HasPrefix(line, []byte("data:")) {
			c.opts.Progress(1)
		}
	}
	transfer := record.OK
	if err != nil && !errors.Is(err, io.EOF) {
		transfer = record.UpstreamError
	}
	rec := &record.Request{StartedAt: start, LatencyMS: record.Millis(time.Since(start)), Outcome: reply.End(transfer)}
	reply.Fill(rec, measure.Known{})

	// llama-swap holds the request's place until then, and would refuse the next.
	silence.Reset(maxLinger)
	_, _ = io.Copy(io.Discard, lines) // the reply is already judged

	switch {
	case rec.Outcome != record.OK:
		return nil, diagnose(resp.StatusCode, complaint)
	case rec.CompletionSource != record.Reported || rec.CompletionTokens.V == 0:
		return nil, errNoCounts
	}
	return rec, nil
}
