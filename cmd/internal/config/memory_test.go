package config

import "testing"

func TestAMemoryIsOffOrUsable(t *testing.T) {
	const refused = -1
	for text, want := range map[string]Memory{
		"0": 0, "0MiB": 0, "16 MiB": 16 << 20, "16": refused, "1TB": refused, "lots": refused,
	} {
		got := Memory(refused)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q gives %d, %v", text, got, err)
		}
	}
}
