"""The settings of stages 2 and 3 together, and what the last of them yields."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from torch import nn

from toolkit.training.supervised import Trained
from toolkit.ulmfit.adapt import Adaptation
from toolkit.ulmfit.classifier import CHUNK
from toolkit.ulmfit.finetune import FineTuning


@dataclass(frozen=True)
class Stages:
    stage_2: Adaptation = field(default_factory=Adaptation)
    stage_3: FineTuning = field(default_factory=FineTuning)
    pretrained: bool = True  # or else start from random weights
    backward: bool = False  # a second model reads each text from its end, and the two vote

    def slowed(self, factor: float) -> Self:
        """With the language model's rates times `factor`, and the head's as they are."""
        return replace(
            self,
            stage_2=replace(self.stage_2, peak=factor * self.stage_2.peak),
            stage_3=replace(self.stage_3, encoder_rate=factor * self.stage_3.encoder_rate),
        )

    def for_documents(self) -> Self:
        """Whole documents would make every step many times as slow, for no better score."""
        return replace(
            self,
            stage_2=replace(self.stage_2, most_tokens=1_000_000),
            stage_3=replace(self.stage_3, window=CHUNK),
        )


class Tuned(NamedTuple):
    network: nn.Module
    trained: Trained
    weights_moved: float
