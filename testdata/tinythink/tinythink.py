"""tinythink in NumPy: what stands in for the GPU under a real vLLM or SGLang.

Keys and values live in the slots that the server's scheduler hands out, so a prefix-cache
hit or a preemption that went wrong would show as a wrong answer.

TINY_STEP_MS, TINY_TOKEN_MS: a step lasts at least the first, plus the second for each token in it.
TINY_TRUTH: a file that gets a line of JSON for each finished sequence, with the ids sampled.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

STEP_SECONDS = float(os.environ.get("TINY_STEP_MS", "5")) / 1000
TOKEN_SECONDS = float(os.environ.get("TINY_TOKEN_MS", "0.05")) / 1000


@dataclass
class Chunk:
    """The tokens of one sequence that a step computes."""

    ids: list[int]
    slots: np.ndarray
    """The cache slot of each token of the sequence, from its first to the last of ids."""

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self.slots) - len(self.ids), len(self.slots))


class Model:
    """A Qwen3, from the folder that to_hf.py wrote, with a cache of so many slots."""

    def __init__(self, folder: str, slots: int) -> None:
        config = json.loads(Path(folder, "config.json").read_text())
        self.heads = config["num_attention_heads"]
        self.head_size = config["head_dim"]
        self.epsilon = config["rms_norm_eps"]
        self.frequencies = config["rope_theta"] ** (-np.arange(0, self.head_size, 2) / self.head_size)
        self.weights = {
            name.removeprefix("model.").removesuffix(".weight"): tensor.astype(np.float32)
            for name, tensor in load_file(Path(folder, "model.safetensors")).items()
        }
        shape = (config["num_hidden_layers"], slots, self.heads, self.head_size)
        self.keys = np.zeros(shape, np.float32)
        self.values = np.zeros(shape, np.float32)

    def forward(self, batch: list[Chunk]) -> list[np.ndarray]:
        """Returns the final hidden states of each chunk, a row to a token."""
        states = self.weights["embed_tokens"][np.concatenate([chunk.ids for chunk in batch])]
        for layer in range(len(self.keys)):
            states = states + self._attention(layer, states, batch)
            states = states + self._feed_forward(layer, states)
        return _split(self._normalize("norm", states), batch)

    def logits(self, states: np.ndarray) -> np.ndarray:
        return self._project("embed_tokens", states)

    def _attention(self, layer: int, states: np.ndarray, batch: list[Chunk]) -> np.ndarray:
        name = f"layers.{layer}.self_attn"
        by_head = (len(states), self.heads, self.head_size)
        positions = np.concatenate([chunk.positions for chunk in batch])
        states = self._normalize(f"layers.{layer}.input_layernorm", states)
        queries = self._project(f"{name}.q_proj", states).reshape(by_head)
        keys = self._project(f"{name}.k_proj", states).reshape(by_head)
        values = self._project(f"{name}.v_proj", states).reshape(by_head)
        queries = self._rotate(self._normalize(f"{name}.q_norm", queries), positions)
        keys = self._rotate(self._normalize(f"{name}.k_norm", keys), positions)

        new_slots = np.concatenate([chunk.slots[-len(chunk.ids) :] for chunk in batch])
        self.keys[layer, new_slots] = keys
        self.values[layer, new_slots] = values
        mixed = [self._attend(layer, own, chunk) for own, chunk in zip(_split(queries, batch), batch, strict=True)]
        return self._project(f"{name}.o_proj", np.concatenate(mixed).reshape(len(states), -1))

    def _attend(self, layer: int, queries: np.ndarray, chunk: Chunk) -> np.ndarray:
        keys = self.keys[layer, chunk.slots].transpose(1, 2, 0)
        values = self.values[layer, chunk.slots].swapaxes(0, 1)
        scores = queries.swapaxes(0, 1) @ keys * self.head_size**-0.5
        if len(chunk.ids) > 1:
            future = np.arange(len(chunk.slots)) > chunk.positions[:, None]
            scores[:, future] = -np.inf
        return (_softmax(scores) @ values).swapaxes(0, 1)

    def _feed_forward(self, layer: int, states: np.ndarray) -> np.ndarray:
        name = f"layers.{layer}.mlp"
        states = self._normalize(f"layers.{layer}.post_attention_layernorm", states)
        gate = _silu(self._project(f"{name}.gate_proj", states))
        return self._project(f"{name}.down_proj", gate * self._project(f"{name}.up_proj", states))

    def _project(self, name: str, states: np.ndarray) -> np.ndarray:
        return states @ self.weights[name].T

    def _normalize(self, name: str, states: np.ndarray) -> np.ndarray:
        mean_square = (states * states).mean(-1, keepdims=True)
        return states / np.sqrt(mean_square + self.epsilon) * self.weights[name]

    def _rotate(self, states: np.ndarray, positions: np.ndarray) -> np.ndarray:
        angles = (positions[:, None, None] * self.frequencies).astype(np.float32)
        cos = np.cos(angles)
        sin = np.sin(angles)
        first = states[..., : self.head_size // 2]
        second = states[..., self.head_size // 2 :]
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def sample(logits: np.ndarray, temperature: float, random: np.random.Generator) -> int:
    """Picks a token. There is no top-p, penalty or grammar."""
    if temperature > 0:
        logits = logits / temperature + random.gumbel(size=len(logits))
    return int(logits.argmax())


@contextmanager
def paced(tokens: int) -> Iterator[None]:
    """Makes a step over so many tokens last as long as TINY_STEP_MS and TINY_TOKEN_MS say."""
    deadline = time.monotonic() + STEP_SECONDS + TOKEN_SECONDS * tokens
    yield
    time.sleep(max(0, deadline - time.monotonic()))


def write_truth(request_id: str, *, prompt: int, cached: int, preempted: int, ids: list[int]) -> None:
    """Adds a finished sequence to TINY_TRUTH. prompt and cached count tokens, and ids are those sampled."""
    if path := os.environ.get("TINY_TRUTH"):
        line = {"id": request_id, "prompt": prompt, "cached": cached, "preempted": preempted, "ids": ids}
        with Path(path).open("a") as file:
            print(json.dumps(line), file=file)


def _split(rows: np.ndarray, batch: list[Chunk]) -> list[np.ndarray]:
    ends = np.cumsum([len(chunk.ids) for chunk in batch])
    return np.split(rows, ends[:-1])


def _softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _silu(x: np.ndarray) -> np.ndarray:
    # By tanh, since exp would overflow.
    return x * 0.5 * (1 + np.tanh(x / 2))
