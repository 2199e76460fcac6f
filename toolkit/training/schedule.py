"""The rate of every layer group at every step, and the steps at which groups thaw."""

from dataclasses import dataclass

from fastai.callback.core import Callback
from fastai.optimizer import freeze_groups, set_hyper

Trace = list[list[float]]  # a step, then each group's rate in it: 0 while the group is frozen
_TRACED_STEPS = 40


@dataclass(frozen=True)
class Schedule:
    """Slanted triangular learning rates, discriminative fine-tuning and gradual unfreezing.

    Layer groups are ordered from the input to the output.
    """

    steps: int
    peak: float
    layer_decay: float = 1.0  # each group trains at the rate of the one above, divided by this
    rise: float = 0.1
    ratio: float = 32.0  # the peak over the lowest rate
    slanted: bool = True  # or else constant, at the same mean
    thaw_every: int = 0  # steps until the next group down joins in; 0 trains all from the start
    factors: tuple[float, ...] = ()  # a further factor for each group's rate

    def rates(self, step: int, groups: int) -> list[float]:
        # The paper's formula divides by zero or turns negative on short runs; this one cannot.
        cut = max(1, int(self.steps * self.rise))
        height = step / cut if step < cut else 1 - (step - cut) / max(1, self.steps - cut)
        height = height if self.slanted else 0.5
        top = self.peak * (1 + height * (self.ratio - 1)) / self.ratio
        factors = self.factors or (1.0,) * groups
        return [top * f / self.layer_decay ** (groups - n) for n, f in enumerate(factors, 1)]

    def frozen_groups(self, step: int, groups: int) -> int:
        return max(0, groups - 1 - step // self.thaw_every) if self.thaw_every else 0


class FollowSchedule(Callback):
    def __init__(self, plan: Schedule, steps: range) -> None:
        self.plan, self.steps = plan, steps
        self.trace: Trace = []

    def before_batch(self) -> None:
        step, optimizer = self.steps[self.learn.iter], self.learn.opt
        groups = len(optimizer.param_groups)
        set_hyper(optimizer, "lr", self.plan.rates(step, groups))
        frozen = self.plan.frozen_groups(step, groups)
        thawed = frozen != self.learn.frozen_idx
        if thawed:
            # Learner.freeze_to would also wipe Adam's moments for the groups already training.
            self.learn.frozen_idx = freeze_groups(optimizer, frozen)
        if thawed or step % -(-self.plan.steps // _TRACED_STEPS) == 0:
            # Read back from the optimiser, so that the report shows what happened.
            rates = [g["lr"] * g["params"][0].requires_grad for g in optimizer.param_groups]
            self.trace.append([step, *(float(f"{rate:.3g}") for rate in rates)])

    def after_fit(self) -> None:
        freeze_groups(self.learn.opt, 0)
