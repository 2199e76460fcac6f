"""ULMFiT with the stages and settings of Howard and Ruder (2018), and nothing added."""

from toolkit.methods import Spec
from toolkit.methods.protocol import Method, Setup
from toolkit.methods.ulmfit import Ulmfit, load
from toolkit.ulmfit.adapt import Adaptation
from toolkit.ulmfit.classifier import Head
from toolkit.ulmfit.finetune import FineTuning
from toolkit.ulmfit.objective import Context
from toolkit.ulmfit.stages import Stages

__all__ = ["create", "load"]

STAGE_2 = Adaptation(
    peak=4e-3,
    least_batch_size=64,
    window=70,
    betas=(0.7, 0.99),
    dropout=1.0,
    context=Context(weight=0),
    spelling=0,
)
STAGE_3 = FineTuning(
    least_epochs=8,
    batch_size=64,
    peak=1e-2,
    layer_decay=2.6,
    embedding_rate=1,
    thawing=None,
    dropout=1.0,
    label_smoothing=0,
    spelling=0,
    adversary=0,
    enough_rows=1,
    head=Head(pooling=(1, 1, 1, 0, 0), input_batch_norm=True, hidden=50, dropout=0.4),
)


def create(spec: Spec, setup: Setup) -> Method:
    return Ulmfit(spec, setup, Stages(STAGE_2, STAGE_3))
