package finding

import "tacho/store/record"

// serverFlags are one kind of server's own words for what the remedies change.
type serverFlags struct {
	batchLimit string
	// perSlot is what must change with it, where each slot has memory of its own.
	perSlot string
	// The rest are whole sentences.
	moreKV, lessMemory, watchdog, checkKey, turnedAway string
	// addModel ends a sentence.
	addModel string
}

const probeAndRestart = "have a health check restart it when a request for one token times out."

func flagsOf(runtime record.Runtime) serverFlags {
	switch runtime {
	case record.VLLM:
		return serverFlags{
			batchLimit: "vLLM's --max-num-seqs",
			moreKV: "Raising --max-num-seqs will not help: start vLLM with --kv-cache-dtype fp8, which holds " +
				"twice the tokens, and check its answers.",
			lessMemory: "Lower vLLM's --gpu-memory-utilization by 0.05, to leave it room to work in.",
			watchdog:   "Read vLLM's log for then. Its /health can pass meanwhile, so " + probeAndRestart,
			checkKey:   "Give it the key of vLLM's --api-key.",
			turnedAway: "Have it send fewer at once, and try again after a pause.",
			addModel:   "add that name to vLLM's --served-model-name.",
		}
	case record.SGLang:
		return serverFlags{
			batchLimit: "SGLang's --max-running-requests",
			moreKV: "Raising --max-running-requests will not help: start SGLang with --kv-cache-dtype fp8_e5m2, " +
				"which holds twice the tokens, and check its answers.",
			lessMemory: "Lower SGLang's --mem-fraction-static by 0.05, to leave it room to work in.",
			watchdog: "Read SGLang's log for then, and run it under a supervisor, which restarts it " +
				"once its --watchdog-timeout has ended it.",
			checkKey:   "Give it the key of SGLang's --api-key.",
			turnedAway: "Have it send fewer at once, within SGLang's --max-queued-requests.",
			addModel:   "name the model so with SGLang's --served-model-name.",
		}
	case record.LlamaCpp:
		return serverFlags{
			batchLimit: "llama-server's --parallel",
			perSlot:    "and --ctx-size in proportion, if memory allows: the slots divide it",
			moreKV:     "Raise llama-server's --ctx-size, if memory allows.",
			lessMemory: "Lower llama-server's --ctx-size or --n-gpu-layers.",
			watchdog:   "Read llama-server's log for then. Its /health can pass meanwhile, so " + probeAndRestart,
			checkKey:   "Give it the key of llama-server's --api-key.",
			turnedAway: "Have it send fewer at once; behind llama-swap, within the model's concurrencyLimit.",
			addModel:   "add that name with llama-server's --alias, or to llama-swap's aliases.",
		}
	case record.Ollama:
		return serverFlags{
			batchLimit: "OLLAMA_NUM_PARALLEL",
			perSlot:    "if memory allows: each slot takes a whole context window",
			moreKV: "Ollama runs some models one request at a time, whatever OLLAMA_NUM_PARALLEL says. " +
				addReplica,
			lessMemory: "Lower OLLAMA_CONTEXT_LENGTH or OLLAMA_NUM_PARALLEL.",
			watchdog:   "Read Ollama's log for then (OLLAMA_DEBUG=1 says more), and " + probeAndRestart,
			checkKey:   "Ollama has no keys, so give it that of whatever stands in front of Ollama.",
			turnedAway: "Have it send fewer at once, within OLLAMA_MAX_QUEUE.",
			addModel:   "fetch that one with ollama pull.",
		}
	}
	return serverFlags{
		batchLimit: "the server's batch limit",
		moreKV:     "Raising the batch limit will not help: give the KV cache more memory, or add a replica.",
		lessMemory: "Lower its batch limit or its context window.",
		watchdog:   "Read the server's log for then, and " + probeAndRestart,
		checkKey:   "Give it the server's key.",
		turnedAway: "Have it send fewer at once, and try again after a pause.",
		addModel:   "serve one under that name.",
	}
}
