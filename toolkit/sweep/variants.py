"""From a name in a recipe to a method that is ready to prepare."""

from dataclasses import fields
from typing import Any

from toolkit.errors import InputError
from toolkit.methods import create_method
from toolkit.methods.protocol import Method, Setup, Unavailable
from toolkit.options import Recipe
from toolkit.runtime.text import composed
from toolkit.sweep.inputs import Inputs
from toolkit.training.regularization import NO_REGULARIZATION
from toolkit.words import note

_SAMPLE_ROWS = 2000


def build_method(recipe: Recipe, name: str, inputs: Inputs, seed: int = 0, **more: Any) -> Method:
    """For the fold of that seed. `more` are further fields of its Setup."""
    variant, texts = recipe.variant(name), inputs.split.pool["text"]
    # Two encoders are told apart by their true names. Other variants need theirs as well.
    unnamed = {"method", "optional", "baseline", "encoder"}
    named = name != variant.method and recipe.variants[name].model_fields_set - unnamed
    setup = Setup(
        more.pop("device", recipe.device),
        inputs.fold_of(seed).unlabeled,
        **variant.model_dump(include={field.name for field in fields(Setup)} - {"estimator"}),
        estimator=recipe.estimators.get(name, variant.estimator),
        regularization=variant.regularization,
        sample=composed(texts.iloc[:: max(1, len(texts) // _SAMPLE_ROWS)]),
        multilabel=inputs.split.classes.multilabel,
        variant=name.removeprefix(f"{variant.method}-") if named else "",
        **more,
    )
    try:
        method = create_method(variant.method, setup)
    except InputError as error:
        if variant.optional:
            raise Unavailable(note("no_variant", name=name, reason=str(error))) from error
        raise error if name == variant.method else InputError(f"{name}: {error}") from None
    if "regularization" not in method.spec.options and variant.regularization != NO_REGULARIZATION:
        method.notes.append(note("no_guards", model=method.model))
    return method
