"""Lets SGLang import the large packages that it needs only for GPU kernels, images, sound and notebooks."""

import builtins

PACKAGES = {"triton", "torchvision", "soundfile", "IPython"}


class Placeholder:
    """Can be imported from, inherited from and used to define a kernel, but launches none."""

    def __init__(self, name):
        self.__name__ = name

    def __getattr__(self, name):
        if name == "__version__":
            return "0"
        # Asking Triton's driver for the device must fail, as it does with no GPU.
        if name.startswith("__") or name == "driver":
            raise AttributeError(name)
        return Placeholder(f"{self.__name__}.{name}")

    def __call__(self, *_args, **_kwargs):
        return self

    def __mro_entries__(self, _bases):
        return ()

    def __or__(self, _other):
        return self

    __ror__ = __or__

    def __getitem__(self, _grid):
        raise RuntimeError(f"SGLang launched a kernel made with {self.__name__}, which is not installed")


def provide():
    """Gives placeholders to SGLang alone: PyTorch and Transformers must still find these packages missing."""
    real_import = builtins.__import__

    def import_or_placeholder(name, globals=None, locals=None, fromlist=(), level=0):
        package = name.partition(".")[0]
        if level == 0 and package in PACKAGES and (globals or {}).get("__name__", "").startswith("sglang."):
            return Placeholder(name if fromlist else package)
        return real_import(name, globals, locals, fromlist, level)

    builtins.__import__ = import_or_placeholder
