"""The checks that keep two experiments out of one folder."""

from collections.abc import Mapping
from pathlib import Path

from toolkit.declaration import options_of
from toolkit.errors import InputError
from toolkit.methods import spec_of
from toolkit.methods.protocol import Method
from toolkit.options import Variant
from toolkit.storage import digest
from toolkit.sweep import format_2
from toolkit.sweep.folder import RECORD, RunFolder
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.record import MethodRecord, RunRecord
from toolkit.ulmfit.choice import BUNDLED

_HASHED = {
    "data": "other --data",
    "split": "other --folds, --time-column, --group-column or --labels",
    "test": "another --test, or other values in the time or group column",
    "pool": "another split",
    "draws": "other --draws",
    "unlabeled": "other --unlabeled text",
}


def earlier_methods(run: RunFolder, inputs: Inputs) -> dict[str, MethodRecord]:
    """The records of the methods that have results here, which must be for these inputs."""
    if not (run.folder / RECORD).exists():
        return {}
    record, finished = run.record, {cell.method for cell in run.finished_cells()}
    for name, difference in _HASHED.items():
        if finished and record.hashes[name] != inputs.hashes[name]:
            raise _refusal(run, difference)
    return {name: one for name, one in record.methods.items() if name in finished}


def record_of(method: Method, options: Variant) -> MethodRecord:
    return MethodRecord(
        identity=method.identity,
        model=method.model,
        source=method.source,
        notes=method.notes,
        options=options,
        stamp=stamp_of(options),
    )


def difference_from(old: MethodRecord, method: Method) -> str | None:
    if old.fingerprint:
        same = old.fingerprint == format_2.fingerprint(method)
        return None if same else "those of an earlier toolkit"
    return old.identity.difference(method.identity)


def continued(
    run: RunFolder, name: str, old: MethodRecord, method: Method, options: Variant, *, grows: bool
) -> MethodRecord | None:
    """The updated record, or None if the method is outdated and its curve cannot grow."""
    if old.model != method.model:
        raise _refusal(run, f"{old.model} as {name}, not {method.model}")
    if old.options.draws != options.draws:
        raise _refusal(run, f"other draws for {name}")
    if _weighs_classes_otherwise(run, name, old.options, options):
        raise _refusal(run, f"another --balance for {name}")
    difference = difference_from(old, method)
    if difference is None:
        return record_of(method, options).model_copy(update={"notes": old.notes})
    if old.options.model_dump() != options.model_dump() or _own_files(options) or options.estimator:
        raise _refusal(run, f"other weights or settings for {name} ({difference})")
    if grows:
        raise InputError(
            f"The curve of {name} in {run.folder} was made with other weights or settings "
            f"({difference}), so it takes no more cells. To start a new run, choose another --out."
        )
    return None


def _weighs_classes_otherwise(run: RunFolder, name: str, old: Variant, new: Variant) -> bool:
    """Any --balance turns off the equal priors of uneven draws, whatever the method."""
    if (old.balance is None) == (new.balance is None) or run.record.equal_priors != "always":
        return False
    whole_pool = any((cell.method, cell.size) == (name, "all") for cell in run.finished_cells())
    return whole_pool or run.record.multilabel or run.record.draws_of(name) != "balanced"


def check_names(models: Mapping[str, str]) -> None:
    """Tables and charts know a curve by its model alone."""
    first: dict[str, str] = {}
    for name, model in models.items():
        if (other := first.setdefault(model, name)) != name:
            raise InputError(f"{other} and {name} are both {model}. Leave one out.")


def stamp_of(options: Variant) -> str:
    """It changes with the options, the revision, and any touch of the weights on this machine."""
    spec = spec_of(options.method)
    files = [*_own_files(options), *(sorted(BUNDLED.iterdir()) if "lm" in spec.options else ())]
    times = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return digest(options.model_dump(exclude_defaults=True), spec.revision, times)


def _own_files(options: Variant) -> list[Path]:
    taken = (name for name in spec_of(options.method).options if name in options_of(Variant))
    paths = [Path(given) for name in taken if isinstance(given := getattr(options, name), str)]
    return sorted(file for path in paths for file in (path, *path.glob("*.*")) if file.is_file())


def is_recorded(run: RunFolder, record: RunRecord) -> bool:
    stored, new = (one.model_dump(exclude={"versions", "hardware"}) for one in (run.record, record))
    return stored == new


def has_current_reports(run: RunFolder) -> bool:
    def times(*patterns: str) -> list[int]:
        return [path.stat().st_mtime_ns for one in patterns for path in run.folder.glob(one)]

    changed = max(times(RECORD, "results.csv", "cells", "predictions", "split/*.csv"))
    return run.report.exists() and min(times("report.*", "summary.pdf")) >= changed


def _refusal(run: RunFolder, difference: str) -> InputError:
    return InputError(
        f"{run.folder} holds results made with {difference}. "
        "Repeat the earlier settings, or choose another --out."
    )
