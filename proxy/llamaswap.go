package proxy

import (
	"net/http"
	"time"
)

// roundTripPastProbes sends a request so that no probe costs it its place.
//
// llama-swap lets in a few requests for each model, probes among them, and answers
// 429 to the rest before any model has seen them. So a request that is turned away
// while a probe is out is sent once more, and the others wait for nothing.
func (r *relay) roundTripPastProbes(req *outbound) (*http.Response, *upstreamBody, error) {
	prober := r.p.prober
	if !prober.Server().Swap {
		return r.p.upstream.roundTrip(r.ctx, req, r.meter.forwarding())
	}
	if !req.repeatable() {
		// This one cannot be sent twice.
		resume := prober.MakeWay()
		defer resume()
		return r.p.upstream.roundTrip(r.ctx, req, r.meter.forwarding())
	}

	sent := time.Now()
	resp, body, err := r.p.upstream.roundTrip(r.ctx, req, r.meter.forwarding())
	if err != nil || resp.StatusCode != http.StatusTooManyRequests || !prober.HeldAPlace(sent) {
		return resp, body, err
	}
	again := *req // the first may still be being written
	if req.body != nil {
		copied, gone := req.bodyAgain()
		if gone != nil {
			return resp, body, err
		}
		again.body = copied
	}
	body.Close()
	resume := prober.MakeWay()
	defer resume()
	return r.p.upstream.roundTrip(r.ctx, &again, r.meter.forwarding())
}
