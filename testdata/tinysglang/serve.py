"""Runs SGLang's server, with the flags of `sglang serve`. All of it is real, down to the model and the sampler.

TINY_TRUTH names a file that gets one JSON line for each finished sequence, with the ids that were sampled.
"""

import multiprocessing
import sys

import absent
from tinythink import write_truth


def record_truth(update_finish_state, request, *args, **kwargs):
    """Wraps the check that the scheduler makes after each sampled token, which also ends an aborted request."""
    was_finished = request.finished()
    update_finish_state(request, *args, **kwargs)
    if request.finished() and not was_finished:
        write_truth(
            request.rid,
            prompt=len(request.origin_input_ids),
            cached=request.cached_tokens,
            preempted=request.retraction_count,
            ids=list(request.output_ids),
        )


def fork_children(*_args, **_kwargs):
    """Undoes SGLang's choice of spawning, under which the scheduler and the detokenizer import everything again."""
    multiprocessing.set_start_method("fork", force=True)


def main():
    # Any import of SGLang needs the placeholders.
    absent.provide()
    from sglang.launch_server import run_server
    from sglang.srt.plugins import load_plugins
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType
    from sglang.srt.server_args import prepare_server_args

    HookRegistry.register("sglang.srt.entrypoints.engine._set_envs_and_config", fork_children, HookType.AFTER)
    HookRegistry.register("sglang.srt.managers.schedule_batch.Req.update_finish_state", record_truth, HookType.AROUND)
    load_plugins()
    run_server(prepare_server_args(sys.argv[1:]))


if __name__ == "__main__":
    main()
