package record

import "testing"

func TestPromptTrimmed(t *testing.T) {
	lengths := map[int64]bool{4096: true, 4095: true, 2050: true, 2051: true, 2048: false, 2300: false, 4094: false}
	for prompt, want := range lengths {
		r := Request{Runtime: Ollama, PromptTokens: Some(prompt), ContextWindow: Some[int64](4096)}
		if got := r.PromptTrimmed(); got != want {
			t.Errorf("a prompt of %d: trimmed is %v, want %v", prompt, got, want)
		}
		r.Runtime = VLLM
		if r.PromptTrimmed() {
			t.Errorf("a prompt of %d was trimmed by a server that refuses instead", prompt)
		}
	}
}
