"""A vLLM worker that runs tinythink in NumPy."""

from dataclasses import dataclass

import numpy as np
import tinythink
import torch
from vllm.sampling_params import SamplingParams
from vllm.v1.core.sched.output import CachedRequestData, GrammarOutput, NewRequestData, SchedulerOutput
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheSpec
from vllm.v1.outputs import EMPTY_MODEL_RUNNER_OUTPUT, DraftTokenIds, ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

CACHE_BYTES = 256 << 20


@dataclass
class Sequence:
    """A request, as far as it has come."""

    ids: list[int]
    """The prompt, and then what was sampled."""
    prompt: int
    cached: int
    computed: int
    blocks: list[int]
    params: SamplingParams
    random: np.random.Generator
    preempted: int = 0

    def next_chunk(self, length: int, draft: list[int], block_size: int) -> tinythink.Chunk:
        end = self.computed + length
        slots = np.array(self.blocks)[:, None] * block_size + np.arange(block_size)
        return tinythink.Chunk(ids=(self.ids + draft)[self.computed : end], slots=slots.ravel()[:end])

    def extend(self, logits: np.ndarray, draft: list[int]) -> list[int]:
        """Samples from each row of logits for as long as the draft guessed right, and returns the new ids."""
        start = len(self.ids)
        for row, guess in zip(logits, [*draft, None], strict=True):
            if len(self.ids) - self.prompt < self.params.min_tokens:
                row[list(self.params.all_stop_token_ids)] = -np.inf
            self.ids.append(tinythink.sample(row, self.params.temperature, self.random))
            if self.ids[-1] != guess:
                break
        return self.ids[start:]

    def guess(self, most: int) -> list[int]:
        """Drafts what followed the last two tokens the time before."""
        for start in reversed(range(len(self.ids) - 2)):
            if self.ids[start : start + 2] == self.ids[-2:]:
                return self.ids[start + 2 :][:most]
        return []


class Worker(WorkerBase):
    # vLLM calls these once, in this order.

    def init_device(self) -> None:
        self.sequences: dict[str, Sequence] = {}
        self.output = EMPTY_MODEL_RUNNER_OUTPUT

    def load_model(self, *, load_dummy_weights: bool = False) -> None:
        """The model is loaded once the size of its cache is known."""

    def get_kv_cache_spec(self) -> dict[str, KVCacheSpec]:
        config = self.model_config.hf_config
        spec = FullAttentionSpec(
            block_size=self.cache_config.block_size,
            num_kv_heads=config.num_key_value_heads,
            head_size=config.head_dim,
            dtype=torch.float32,
        )
        return {f"layers.{layer}": spec for layer in range(config.num_hidden_layers)}

    def get_supported_kv_cache_layouts(self) -> list[str]:
        return ["LBNHC"]

    def determine_available_memory(self) -> int:
        return CACHE_BYTES

    def initialize_from_config(self, cache: KVCacheConfig) -> None:
        self.model = tinythink.Model(self.model_config.model, slots=cache.num_blocks * self.cache_config.block_size)

    def compile_or_warm_up_model(self) -> CompilationTimes:
        return CompilationTimes(language_model=0, encoder=0)

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("embed",) if self.model_config.runner_type == "pooling" else ("generate",)

    # And these at each step.

    def execute_model(self, scheduler_output: SchedulerOutput) -> ModelRunnerOutput | None:
        for name in scheduler_output.finished_req_ids:
            self._finish(name)
        for request in scheduler_output.scheduled_new_reqs:
            self._admit(request)
        self._advance(scheduler_output.scheduled_cached_reqs)
        if not scheduler_output.total_num_scheduled_tokens:
            return EMPTY_MODEL_RUNNER_OUTPUT
        with tinythink.paced(scheduler_output.total_num_scheduled_tokens):
            self.output = self._step(scheduler_output)
        return None

    def sample_tokens(self, grammar_output: GrammarOutput | None) -> ModelRunnerOutput:
        """Sampling is apart so that a grammar can come between. None is applied, so it is already done."""
        return self.output

    def take_draft_token_ids(self) -> DraftTokenIds:
        drafts = []
        for name, sampled in zip(self.output.req_ids, self.output.sampled_token_ids, strict=True):
            sequence = self.sequences[name]
            room = max(0, self.model_config.max_model_len - len(sequence.ids) - 1)
            most = min(room, self.speculative_config.num_speculative_tokens)
            drafts.append(sequence.guess(most) if sampled else [])
        return DraftTokenIds(req_ids=self.output.req_ids, draft_token_ids=drafts)

    def _finish(self, name: str) -> None:
        # A request that was dropped from the queue never came here.
        if sequence := self.sequences.pop(name, None):
            tinythink.write_truth(
                name,
                prompt=sequence.prompt,
                cached=sequence.cached,
                preempted=sequence.preempted,
                ids=sequence.ids[sequence.prompt :],
            )

    def _admit(self, request: NewRequestData) -> None:
        # A request for an embedding has none.
        params = request.sampling_params or SamplingParams()
        self.sequences[request.req_id] = Sequence(
            ids=list(request.prompt_token_ids),
            prompt=len(request.prompt_token_ids),
            cached=request.num_computed_tokens,
            computed=request.num_computed_tokens,
            blocks=list(request.block_ids[0]),
            params=params,
            random=np.random.default_rng(params.seed),
        )

    def _advance(self, running: CachedRequestData) -> None:
        for index, name in enumerate(running.req_ids):
            sequence = self.sequences[name]
            sequence.computed = running.num_computed_tokens[index]
            if name in running.resumed_req_ids:
                sequence.preempted += 1
                sequence.blocks = []
            if new_blocks := running.new_block_ids[index]:
                sequence.blocks += new_blocks[0]

    def _step(self, step: SchedulerOutput) -> ModelRunnerOutput:
        names = list(step.num_scheduled_tokens)
        drafts = {name: step.scheduled_spec_decode_tokens.get(name, []) for name in names}
        batch = [
            self.sequences[name].next_chunk(length, drafts[name], self.cache_config.block_size)
            for name, length in step.num_scheduled_tokens.items()
        ]
        output = ModelRunnerOutput(
            req_ids=names,
            req_id_to_index={name: index for index, name in enumerate(names)},
            sampled_token_ids=[[] for _ in names],
            pooler_output=[None for _ in names],
        )
        for index, (name, states) in enumerate(zip(names, self.model.forward(batch), strict=True)):
            sequence = self.sequences[name]
            if sequence.computed + len(states) < len(sequence.ids):
                continue  # The prompt is still being read.
            if self.model_config.runner_type == "pooling":
                output.pooler_output[index] = torch.from_numpy(states[-1] / np.linalg.norm(states[-1]))
            else:
                logits = self.model.logits(states[-1 - len(drafts[name]) :])
                output.sampled_token_ids[index] = sequence.extend(logits, drafts[name])
        return output
