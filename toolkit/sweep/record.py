"""run.json: what a run rests on."""

from typing import Any, Literal

from pydantic import BaseModel

from toolkit.methods.identity import Identity
from toolkit.options import Recipe, Training, Variant
from toolkit.words import Note

FORMAT = 3


class MethodRecord(BaseModel):
    identity: Identity
    model: str
    source: str
    notes: list[Note]
    options: Variant  # as it was asked for
    stamp: str | None = None  # of its revision and its files, to tell quickly that all is as it was
    fingerprint: str | None = None  # all that format 2 kept of the identity, as one hash

    @property
    def method(self) -> str:
        return self.identity.method


class RunRecord(BaseModel):
    format: int = FORMAT
    recipe: Recipe  # the latest
    hashes: dict[str, str]
    multilabel: bool
    equal_priors: bool | Literal["always"]
    stored_split: bool = True  # an older algorithm made the split, so it is read from its files
    test_unit: str | None  # what the places of the test rows count
    text_column: list[str] | None = None  # these three as they were found in the data
    label_column: list[str] | None = None
    label_type: str | None = None
    labels: int | None = None  # the labelled rows of the data, whether or not a cell can use them
    rows: dict[str, int]  # by part
    classes: dict[str, dict[str, int]]  # rows by class and part
    methods: dict[str, MethodRecord]
    notes: list[Note]
    missing: list[Note]  # on methods that could not run
    planned: list[str]  # the cells of the latest recipe
    versions: dict[str, str]
    hardware: str

    def draws_of(self, method: str) -> str:
        """Also for a method that the latest recipe no longer has."""
        return self.methods[method].options.draws or self.recipe.draws

    @property
    def warnings(self) -> list[Note]:
        """What is missing from the comparison, or is not what was asked for."""
        notes = [*self.missing, *(note for one in self.methods.values() for note in one.notes)]
        return [stored for number, stored in enumerate(notes) if stored not in notes[:number]]


def upgraded(stored: dict[str, Any]) -> RunRecord:
    if stored["format"] == 2:
        recipe, usual = stored["recipe"], Training().model_dump()
        for name, old in stored["methods"].items():
            own = recipe["variants"].get(name, {})
            options = {key: recipe[key] for key in usual if key in recipe}
            options |= {key: value for key, value in own.items() if value != usual.get(key)}
            old["options"] = options | {"method": old["method"]}
            old["identity"] = {"method": old["method"], "revision": 1}
        stored = {"equal_priors": False, "test_unit": None} | stored
        stored |= {"format": 3, "multilabel": stored["multiple"]}
    return RunRecord.model_validate(stored)
