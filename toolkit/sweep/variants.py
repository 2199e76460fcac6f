"""From a name in a recipe to a method that is ready to prepare."""

from dataclasses import asdict
from typing import Any

from toolkit.data.labelled import composed
from toolkit.errors import InputError
from toolkit.methods import OWN_TRAINING, create_method
from toolkit.methods.protocol import Method, Setup, Unavailable
from toolkit.storage import digest
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.training.guards import UNGUARDED
from toolkit.training.runtime import Runtime
from toolkit.words import note

_SAMPLE_ROWS = 2000


def build_method(
    recipe: Recipe, name: str, inputs: Inputs, runtime: Runtime, seed: int = 0, **more: Any
) -> Method:
    """For the fold of that seed. `more` are further fields of its Setup."""
    variant, texts = recipe.variant(name), inputs.split.pool["text"]
    setup = Setup(
        runtime,
        inputs.fold_of(seed).unlabeled,
        **variant.model_dump(include={"lm", "baseline", "vectors", "epochs", "settings"}),
        guards=variant.guards,
        sample=composed(texts[:: max(1, len(texts) // _SAMPLE_ROWS)]),
        multiple=inputs.split.classes.multiple,
        **more,
    )
    try:
        method = create_method(variant.method, setup)
    except InputError as error:
        if variant.optional:
            raise Unavailable(note("no_variant", name=name, reason=str(error))) from error
        raise error if name == variant.method else InputError(f"{name}: {error}") from None
    method.fingerprint = digest(method.fingerprint, variant.epochs, asdict(variant.guards))
    # Two encoders are told apart by their true names. Other variants need theirs as well.
    unnamed = {"method", "optional", "baseline"}
    if name != variant.method and recipe.variants[name].model_fields_set - unnamed:
        method.model = f"{method.model}, {name.removeprefix(f'{variant.method}-')}"
    if variant.method in OWN_TRAINING and variant.guards != UNGUARDED:
        method.notes.append(note("no_guards", model=method.model))
    return method
