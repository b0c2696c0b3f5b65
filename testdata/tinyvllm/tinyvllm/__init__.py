"""An out-of-tree vLLM platform whose device is NumPy. vLLM finds it through ../tinyvllm-0.dist-info."""


def register() -> str:
    return "tinyvllm.platform.NumPyPlatform"
