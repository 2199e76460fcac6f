"""classifier.json: what a trained model is, and how good."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from toolkit.analysis.automation import Automation
from toolkit.data.cells import names_in
from toolkit.errors import InputError
from toolkit.methods.identity import Identity
from toolkit.storage import check_format, digest_files, read_json, validating
from toolkit.words import Note

FORMAT = 3
RECORD, CARD = "classifier.json", "README.md"
Names = Annotated[list[str], BeforeValidator(names_in)]


class HeldOut(BaseModel):
    n_train: int  # of the models that were scored
    rows: int
    folds: int = 1
    test: bool = False  # the rows are the user's test set
    scores: dict[str, float]  # by metric
    intervals: dict[str, tuple[float, float]]  # format 2 has none
    calibration_error: float


class ClassifierRecord(BaseModel):
    format: int = FORMAT
    identity: Identity
    model: str
    source: str
    classes: list[str]
    multilabel: bool
    text_column: Names
    label_column: Names = ["label"]
    label_type: str = "str"
    seed: int
    n_train: int
    class_rows: list[int]
    temperature: float
    confidence_power: float = 1.0
    held_out: HeldOut
    metadata: dict[str, int | float]  # as in a run's results.csv
    notes: list[Note]
    versions: dict[str, str]
    files: dict[str, str]  # with their checksums
    tokenizer: dict[str, Any] | None = None  # for the runtime, if the folder has an ONNX graph
    automation: list[Automation] = []
    lang: str = "en"  # of its card


def upgraded(stored: dict[str, Any]) -> ClassifierRecord:
    if stored["format"] == 2:
        old, metrics = stored["held_out"], ("accuracy", "macro_f1", "micro_f1")
        old["scores"] = {name: old[name] for name in metrics}
        old["intervals"] = {n: old[key] for n in metrics if (key := f"{n}_interval") in old}
        counts = ("steps", "n_unlabeled", "n_pseudo_labeled", "model_bytes", "weights_moved")
        stored["metadata"] = {name: stored[name] for name in counts if name in stored}
        stored["identity"] = {"method": stored["method"], "revision": 1}
        stored |= {"format": 3, "multilabel": stored["multiple"]}
    return ClassifierRecord.model_validate(stored)


def read_record(folder: Path) -> ClassifierRecord:
    """Once every file that it lists has proved whole."""
    stored = read_json(folder / RECORD) if (folder / RECORD).is_file() else None
    if not isinstance(stored, dict) or not {"format", "classes", "files"} <= set(stored):
        raise InputError(
            f"{folder} is not a model. Name a folder that `toolkit train` has written."
        )
    check_format(stored["format"], 2, FORMAT, folder)
    with validating(folder / RECORD):
        record = upgraded(stored)
    for name, checksum in record.files.items():
        if not (folder / name).is_file() or digest_files(folder / name) != checksum:
            raise InputError(
                f"{folder / name} is missing or damaged. Copy the model again, or delete its "
                "folder and train it again."
            )
    return record
