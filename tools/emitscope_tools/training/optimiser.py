"""Muon for the hidden weights, which learns more from each example than AdamW, and AdamW for the rest."""

import torch
from torch import nn

PEAK_RATE = 3e-3
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 100
DECAY_FRACTION = 0.5


def has_bfloat16(device: str) -> bool:
    """Without native bfloat16 a CPU is faster in single precision."""
    return device == "cuda" or torch.cpu._is_avx512_bf16_supported()


class _SinglePrecisionMuon(torch.optim.Muon):
    """PyTorch's always orthogonalises in bfloat16, which takes twenty times as long where that is emulated."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - group["momentum"])
                update = matrix.grad.lerp(momentum, group["momentum"])
                tall = len(update) > update.shape[1]
                update = (update.T if tall else update) / update.norm().clamp(min=group["eps"])
                linear, cubic, quintic = group["ns_coefficients"]
                for _ in range(group["ns_steps"]):
                    gram = update @ update.T
                    update = torch.addmm(
                        update, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), update, beta=linear
                    )
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update.T if tall else update, alpha=0.2 * max(matrix.shape) ** 0.5 * group["lr"])


class Optimiser:
    def __init__(self, network: nn.Module, hidden_rate_fraction: float = 1.0) -> None:
        self._network, self._hidden_rate_fraction = network, hidden_rate_fraction
        self._hidden = [
            layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer is not network.head
        ]
        # Muon takes matrices, so it is given views that share the kernels' memory.
        self._matrices = [nn.Parameter(_as_matrix(weight.data)) for weight in self._hidden]
        rest = [weight for weight in network.parameters() if all(weight is not hidden for hidden in self._hidden)]
        muon = torch.optim.Muon if has_bfloat16(self._hidden[0].device.type) else _SinglePrecisionMuon
        self.parts = (
            muon(self._matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.0),
        )

    def step(self, done: int, steps: int) -> None:
        """The rate is flat until its final decay, so a resumed run may be given more steps."""
        warm_up_steps = WARM_UP_STEPS * self._hidden_rate_fraction
        rate = PEAK_RATE * min((done + 1) / warm_up_steps, 1, (steps - done) / (DECAY_FRACTION * steps))
        nn.utils.clip_grad_norm_(self._network.parameters(), 5.0)
        for weight, matrix in zip(self._hidden, self._matrices, strict=True):
            assert weight.grad is not None
            matrix.grad = _as_matrix(weight.grad.contiguous(memory_format=torch.channels_last))
        for part, fraction in zip(self.parts, (self._hidden_rate_fraction, 1), strict=True):
            for group in part.param_groups:
                group["lr"] = fraction * rate
            part.step()
        self._network.zero_grad()


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
