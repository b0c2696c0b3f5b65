package search_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"tacho/internal/search"
	"tacho/store"
	"tacho/store/record"
)

func TestASearchForTurnsSaysWhereItGaveUp(t *testing.T) {
	db := must(store.Create(t.Context(), filepath.Join(t.TempDir(), "t.db")))
	defer db.Close()
	// Among a request an hour, the conversation has turns two days apart.
	turns := map[int]int64{24: 1, 72: 2, 120: 3}
	db.Load(t.Context(), func(l *store.Loader) error {
		for hour := range 200 {
			r := &record.Request{ID: fmt.Sprint(hour), StartedAt: at(time.Duration(hour) * time.Hour)}
			r.LatencyMS = record.Some(1.0)
			if turn, found := turns[hour]; found {
				r.Conversation = "c"
				r.Turn = record.Some(turn)
			}
			l.Request(r)
		}
		return nil
	})
	second := at(72 * time.Hour)
	for _, source := range []search.Source{db, plain{db}} {
		patient := search.Patience{Likely: time.Hour, Unlikely: time.Hour}
		c := must(search.FindConversation(t.Context(), source, "c", second, patient))
		if len(c.Requests) != 3 || c.Requests[0].ID != "24" || c.OpenBefore || c.OpenBeyond {
			t.Errorf("with patience: %+v", c)
		}
		c = must(search.FindConversation(t.Context(), source, "c", second, search.Patience{Likely: time.Hour}))
		if len(c.Requests) != 1 || !c.OpenBefore || !c.OpenBeyond || !c.Searched.Contains(second.Add(time.Hour)) ||
			c.Searched.Duration() > 6*time.Hour {
			t.Errorf("without: %+v", c)
		}
	}
}
