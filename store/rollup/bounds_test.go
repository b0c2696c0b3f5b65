package rollup

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"tacho/store/record"
)

// madeUp is a source of n requests, spread evenly over one hour.
type madeUp struct {
	n    int
	vary func(i int, r *record.Request)
}

func madeUpHour() record.Span {
	from := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	return record.Span{From: from, To: from.Add(Hour)}
}

func (m madeUp) Requests(_ context.Context, _ record.Span, visit func(*record.Request) error, _ ...string) error {
	for i := range m.n {
		r := &record.Request{
			StartedAt:        madeUpHour().From.Add(Hour / time.Duration(m.n) * time.Duration(i)),
			Client:           "app",
			Model:            "m",
			API:              record.Chat,
			LatencyMS:        record.Some(float64(100 + i%900)),
			CompletionTokens: record.Some(int64(1 + i%300)),
			Concurrency:      record.Some(int64(1)),
		}
		m.vary(i, r)
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

func (madeUp) Reaching(context.Context, time.Time, time.Duration, func(*record.Request) error, ...string) error {
	return nil
}

func (madeUp) GPUSamples(context.Context, record.Span, func(*record.GPUSample) error) error {
	return nil
}

func (m madeUp) rollup(t *testing.T) *Rollup {
	t.Helper()
	made, err := MakeHour(t.Context(), m, madeUpHour(), false)
	if err != nil {
		t.Fatal(err)
	}
	r := made[0]
	if n, _ := r.Count(&record.Query{}); n != int64(m.n) || !r.sound() {
		t.Fatalf("it counts %d of %d requests; sound: %v", n, m.n, r.sound())
	}
	return r
}

func byClient(clients int) func(int, *record.Request) {
	return func(i int, r *record.Request) { r.Client = fmt.Sprint("client-", i%clients) }
}

func TestComputedCapsAreJoinedAndTheChosenOneStaysApart(t *testing.T) {
	const n = 3 * MaxKinds
	r := madeUp{n: n, vary: func(i int, r *record.Request) {
		r.MaxTokens = record.Some(int64(1000 + i))
		if i%10 == 0 {
			r.MaxTokens.V = 512
		}
	}}.rollup(t)
	got := map[record.Cap]int64{}
	for _, c := range r.Cells {
		got[c.Kind.Cap] = c.AllCaps().Distribution().N
	}
	chosen := got[record.Cap{State: record.CapSet, Tokens: 512}]
	if chosen != n/10 || got[record.Cap{State: record.CapVaries}] == 0 || len(r.Cells) > maxCaps {
		t.Errorf("%d cells, and %d requests with the chosen cap", len(r.Cells), chosen)
	}
}

func TestChangingSystemPromptsAreJoined(t *testing.T) {
	const n = 3 * MaxKinds
	r := madeUp{n: n, vary: func(i int, r *record.Request) { r.SystemPrompt = fmt.Sprint(i) }}.rollup(t)
	if len(r.Prompts) != 1 || r.Prompts[0].SystemPrompt != record.Others || r.Prompts[0].Requests != n {
		t.Errorf("%d prompts, the first being %+v", len(r.Prompts), r.Prompts[0])
	}
}

func TestClientsPastTheLimitAreJoinedAndTheRollupSaysSo(t *testing.T) {
	for clients, crowded := range map[int]bool{10_000: false, 3 * MaxKinds: true} {
		r := madeUp{n: 3 * MaxKinds, vary: byClient(clients)}.rollup(t)
		rows := []int{len(r.Cells), len(r.Prompts), len(r.Detail.Steps), len(r.Detail.Bands)}
		if slices.Max(rows) > MaxKinds || r.Crowded != crowded {
			t.Errorf("%d clients take %v rows; crowded: %v", clients, rows, r.Crowded)
		}
		if _, exact := r.Count(&record.Query{Client: "client-9999"}); exact == crowded {
			t.Errorf("among %d clients, one's count is exact: %v", clients, exact)
		}
		if !r.hides(&record.Query{}) {
			t.Errorf("the steps of %d clients were joined, and a filter would use them", clients)
		}
	}
}

func TestARollupThatContradictsItselfIsDamaged(t *testing.T) {
	codec := NewCodec()
	for name, spoil := range map[string]func(*Rollup){
		"":                      func(*Rollup) {},
		"a lost cell":           func(r *Rollup) { r.Cells = r.Cells[1:] },
		"a request from before": func(r *Rollup) { r.Cells[0].First = 0 },
		"a load from before":    func(r *Rollup) { r.Loads[0].Span.From = 0 },
		"too few ticks":         func(r *Rollup) { r.Loads[0].Ended = nil },
		"a step from after":     func(r *Rollup) { r.Overview.Steps[0].At = r.Span.To },
		"a band below zero":     func(r *Rollup) { r.Overview.Bands[0].At = -1 },
		"another's detail":      func(r *Rollup) { r.Detail = madeUp{n: 5, vary: byClient(1)}.rollup(t).Detail },
	} {
		r := madeUp{n: 20, vary: byClient(2)}.rollup(t)
		spoil(r)
		encoded, err := codec.Encode(r)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := codec.Decode(encoded); (err == nil) != (name == "") {
			t.Errorf("with %q, decoding gives %v", name, err)
		}
	}
}
