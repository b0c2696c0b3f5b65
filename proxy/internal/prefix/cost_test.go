package prefix

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"tacho/store/record"
)

// BenchmarkObserve is this package's part of what cmd/bench -conversations measures.
func BenchmarkObserve(b *testing.B) {
	for name, turn := range map[string]int{"small": 1, "400KB": 100} {
		b.Run(name, func(b *testing.B) {
			texts := []string{"#" + prose(0, 900)}
			for i := range 2 * (turn - 1) {
				texts = append(texts, prose(i, 1900))
			}
			body, _ := json.Marshal(object{"messages": chat(texts...)})
			cache := NewCache(16<<20, time.Now())
			n := 0
			for b.Loop() {
				n++
				copy(body[len(`{"messages":[{"content":"`):], fmt.Sprintf("%09d", n))
				cache.Observe(&Request{Body: body, API: record.Chat, At: time.Now()}).Read(time.Now())
			}
		})
	}
}
