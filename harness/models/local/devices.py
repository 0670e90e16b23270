"""Where a local model runs, and with what type of number."""

from typing import Any

import torch

_BLOCK = 2**21
"""How many weights are converted at a time: few enough to stay in the processor's cache."""


def placement() -> tuple[str, Any]:
    """The device, and the type in which to load the weights."""
    if torch.cuda.is_available():
        return "cuda", "auto"
    if torch.backends.mps.is_available():
        return "mps", "auto"
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    native = in_use and torch.cpu.get_capabilities().get("avx512_bf16")
    return "cpu", torch.bfloat16 if native else "auto"


def compute_in_float32(model: torch.nn.Module) -> None:
    """Gives the speed and the results of float32, while most weights stay in 16 bits.

    A CPU without 16-bit instructions emulates them slowly, and float32 weights double the memory.
    """
    scratch = torch.empty(0, dtype=torch.float32)
    for name, layer in list(model.named_modules()):
        if type(layer) is torch.nn.Linear and layer.weight.dtype != torch.float32:
            model.set_submodule(name, _UpcastLinear(layer, scratch))
    model.float()


class _UpcastLinear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: torch.nn.Linear, scratch: torch.Tensor) -> None:
        super().__init__()
        self.in_features = layer.in_features
        self.out_features = layer.out_features
        self.bias = layer.bias
        self._stored = layer.weight.detach()  # Not a parameter, so `float()` leaves it alone.
        self._scratch = scratch  # Shared, since new memory for each block costs more than the copy.

    @property
    def weight(self) -> torch.Tensor:
        """The layer's weight, for architectures that read it instead of calling the layer."""
        return self._stored.float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        blocks = self._stored.split(max(1, _BLOCK // self.in_features))
        parts = [inputs @ self._scratch.resize_(block.shape).copy_(block).T for block in blocks]
        outputs = torch.cat(parts, dim=-1)
        return outputs if self.bias is None else outputs + self.bias
