"""Adam by torch's function. Its optimiser classes import a compiler, which takes over a second."""

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self, weights: list[Tensor], epsilon: float = 1e-8, decay: float = 0, decoupled: bool = True
    ) -> None:
        self.weights = {str(at): it for at, it in enumerate(weights)}
        self.epsilon, self.decay, self.decoupled = epsilon, decay, decoupled
        self.state = {
            at: {
                "step": weight.new_zeros(()),
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
            }
            for at, weight in self.weights.items()
        }
        """The moments and the count of steps of each weight, by its position."""

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the weights that have a gradient, and clear it."""
        gradients = {at: it.grad for at, it in self.weights.items() if it.grad is not None}
        adam(
            [self.weights[at] for at in gradients],
            list(gradients.values()),
            exp_avgs=[self.state[at]["exp_avg"] for at in gradients],
            exp_avg_sqs=[self.state[at]["exp_avg_sq"] for at in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self.state[at]["step"] for at in gradients],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            eps=self.epsilon,
            weight_decay=self.decay,
            decoupled_weight_decay=self.decoupled,
        )
        for weight in self.weights.values():
            weight.grad = None
