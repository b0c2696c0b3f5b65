"""A hardware plugin on which SGLang runs each layer in plain PyTorch.

SGLang's own CPU platform needs compiled kernels that PyPI does not have.
"""

from sglang.srt.platforms.cpu import CpuSRTPlatform
from sglang.srt.platforms.device_mixin import PlatformEnum
from sglang.srt.platforms.interface import PlatformCapabilities


class PlainCPU(CpuSRTPlatform):
    _enum = PlatformEnum.OOT
    capabilities = PlatformCapabilities()

    def get_default_attention_backend(self):
        return "torch_native"


def activate():
    return f"{__name__}:{PlainCPU.__name__}"
