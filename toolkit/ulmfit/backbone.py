"""What the three stages ask of a general language model, and how --lm names one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from torch import nn

from toolkit.encoders.folder import could_be_on_hub
from toolkit.errors import InputError
from toolkit.storage import read_json
from toolkit.system import expanded
from toolkit.training.runtime import Runtime
from toolkit.training.supervised import SupervisedTask
from toolkit.training.tokens import Tokenizing
from toolkit.ulmfit.fastai_weights import fastai_files, load_fastai
from toolkit.ulmfit.language_model import CONFIG
from toolkit.ulmfit.own_backbone import OwnBackbone
from toolkit.ulmfit.stages import Stages, Tuned


class Backbone(Protocol):
    files: list[Path]

    def __hash__(self) -> int: ...

    @property
    def tokenizer(self) -> Tokenizing: ...

    @property
    def metadata(self) -> dict[str, Any]:
        """After stage 2: `texts_read`, and its `rates`."""

    def check(self, texts: Sequence[str], name: str) -> Sequence[str]:
        """Refuse texts that it cannot read, and name the repairs that its tokenizer needed."""

    def suited(self, stages: Stages) -> Stages:
        """The settings, which were chosen for the bundled LSTM, as this model should have them."""

    def adapt(self, texts: Sequence[str], stages: Stages, runtime: Runtime, seed: int) -> Self:
        """Stage 2, on a copy."""

    def fine_tune(self, task: SupervisedTask, stages: Stages) -> Tuned:
        """Stage 3, on a copy."""

    def pooled(self, texts: Sequence[str], runtime: Runtime) -> NDArray[np.float32]:
        """What a classifier's head would see of each text: (texts, width)."""

    def perplexity(self, texts: Sequence[str], runtime: Runtime, pieces: Tokenizing) -> float:
        """Over the `pieces` of an adapted copy, so that the two can be compared."""

    def parameters_by_part(self, classes: int, stages: Stages) -> dict[str, int]: ...

    def save(self, folder: Path) -> None:
        """For `open_backbone`."""

    def save_classifier(self, folder: Path, network: nn.Module) -> None:
        """For `load_classifier`."""


def open_backbone(name: str) -> Backbone:
    folder = expanded(name)
    if not (folder / CONFIG).is_file() and (files := fastai_files(folder)):
        return OwnBackbone([load_fastai(folder)], files)
    if (folder / CONFIG).is_file():
        theirs = "model_type" in read_json(folder / CONFIG)
    else:
        theirs = not folder.exists() and could_be_on_hub(name)
    if not theirs:
        return OwnBackbone.load(folder)

    from toolkit.ulmfit.hub_backbone import HubBackbone  # transformers is slow to import

    try:
        return HubBackbone.load(name)
    except InputError as error:
        raise InputError(f"{error} Check --lm: a hub model's name, or a folder.") from error
