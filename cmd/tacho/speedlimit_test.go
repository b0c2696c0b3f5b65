package main

import "testing"

// tinythink's tensors take 1,118,464 bytes, of a file of 1,133,504.
func TestRealServersTellTheirWeights(t *testing.T) {
	const question = `{"model":"tinythink","max_tokens":20,"messages":[{"role":"user","content":"think 3 say 3"}]}`
	for name, c := range map[string]struct {
		start func(t *testing.T) string
		want  string
	}{
		"llama.cpp": {
			start: func(t *testing.T) string { return llamaCpp(t) },
			want:  `{"weights_gb":0.001118, "assumed_dense":true}`,
		},
		"Ollama": {
			start: func(t *testing.T) string { return ollama(t) },
			want:  `{"weights_gb":0.001134, "assumed_dense":false, "active_share":[0.8,1]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			const path = "utilization.0.models.0.speed_limit"
			u := newUser(t)
			direct := c.start(t)
			post(t, direct+chatPath, question) // so that the first probe finds it loaded
			post(t, u.serve(direct).base+chatPath, question)
			eventually(t, "the weights are known", func() bool { return u.report().Get(path+".weights_gb").Num > 0 })
			check(t, u.report().Get(path), c.want)
		})
	}
}
