package experts

import "testing"

func TestInName(t *testing.T) {
	for _, name := range []string{
		"Qwen/Qwen3-30B-A3B-FP8", "qwen3:235b-a22b", "Hunyuan-A13B", "Nous-Hermes-8x7B.Q4_K_M.gguf", "gpt-oss:20b",
		"Llama-4-Scout-17B-16E", "Qwen3MoeForCausalLM", "DeepSeek-V3.1", "GLM-4.5-Air", "Kimi-K2-Instruct",
	} {
		if !InName(name) {
			t.Errorf("%s is a mixture", name)
		}
	}
	for _, name := range []string{
		"Qwen3-32B", "llama3.1:8b", "tinyllama-4b", "DeepSeek-R1-Distill-Qwen-32B", "deepseek-r1", "gemma3b",
		"DeepSeek-R1-0528-Qwen3-8B", "/home/moe/models/phi-4.gguf", "glm-4-9b", "sha256-a3b41c", "",
	} {
		if InName(name) {
			t.Errorf("%s shows no mixture", name)
		}
	}
}
