"""Word vectors from the fastText library: the user's, or trained on unlabelled text."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolkit.errors import InputError, needing
from toolkit.storage import atomic

with needing("zoo", "fastText"):
    import fasttext

FILE, LABEL = "fasttext.bin", "__label__"
WIDTH, MOST_TOKENS = 100, 10_000_000
_WORD = re.compile(r"\w+|[^\w\s\0]")
_LEAST_NUMBERS = 10_000_000  # in a model's table of n-grams


def words_of(text: str) -> list[str]:
    # Or a text could pass for a label.
    return _WORD.findall(text.lower().replace(LABEL, " ")) or ["</s>"]


def open_vectors(file: Path) -> Any:
    try:
        return fasttext.load_model(os.fsencode(file))
    except (ValueError, MemoryError) as error:
        raise InputError(f"{file} is not fastText's .bin or .vec. Check --vectors.") from error


def save(model: Any, folder: Path) -> None:
    with atomic(folder / FILE) as scratch:
        model.save_model(os.fsencode(scratch))


def size_of(model: Any) -> int:
    """In bytes."""
    rows = len(model.get_words(on_unicode_error="ignore")) + model.f.getArgs().bucket
    return int(4 * rows * model.get_dimension())


def table_of(vectors: Any, words: Iterable[str]) -> NDArray[np.float32]:
    return np.stack([vectors.get_word_vector(word) for word in words])


def width_of(file: Path) -> int:
    """That of the vectors in a .vec file."""
    with file.open("rb") as lines:
        header, first = lines.readline(100).split(), lines.readline(1_000_000).split()
    if len(header) != 2 or not header[1].isdigit() or len(first) != int(header[1]) + 1:
        raise InputError(f"{file} does not start with a count and a width. Check --vectors.")
    return int(header[1])


def convert(source: Path, target: Path) -> None:
    """A .vec file as a .bin. The library reads one only as the start of a training."""
    options = {"pretrainedVectors": str(source), "dim": width_of(source), "epoch": 0}
    _train("supervised", [f"{LABEL}0"], target, options)


def train_vectors(texts: Sequence[str], target: Path, seed: int) -> int:
    """Skip-gram, within a budget. It returns the number of texts read."""
    lines, tokens = [], 0
    for row in np.random.default_rng(seed).permutation(len(texts)):
        lines.append(" ".join(words := words_of(texts[row])))
        if (tokens := tokens + len(words)) > MOST_TOKENS:
            break
    # A Hangul letter is a whole syllable, so the n-grams are shorter than fastText's usual 3 to 6.
    options = {"dim": WIDTH, "minn": 1, "maxn": 4, "minCount": 1, "lr": 0.1}
    _train(
        "unsupervised", lines, target, options | {"epoch": min(10, max(1, MOST_TOKENS // tokens))}
    )
    return len(lines)


def train_classifier(
    lines: Sequence[str], vectors: Any, known: Iterable[str], target: Path, options: dict[str, Any]
) -> None:
    """fastText's own, with each of the `known` words starting from its vector."""
    words = [word for word in dict.fromkeys(known) if word and LABEL not in word]
    width = vectors.get_dimension()
    with TemporaryDirectory() as folder:
        with (start := Path(folder, "start.vec")).open("w", encoding="utf-8") as file:
            rows = (
                f"{word} {' '.join(map('{:.4g}'.format, vectors.get_word_vector(word).tolist()))}\n"
                for word in words
            )
            file.writelines(chain([f"{len(words)} {width}\n"], rows))
        options = options | {"pretrainedVectors": str(start), "dim": width}
        _train("supervised", lines, target, options)


def _train(kind: str, lines: Sequence[str], target: Path, options: dict[str, Any]) -> None:
    """Train on one thread, for repeatable results, in a new process with a large table.

    fastText 0.9.3 fills a tenth of its table for each thread, and leaves the rest as the memory
    was. Only memory that comes straight from the system is sure to hold zeros.
    """
    options = options | {"thread": 1, "verbose": 0, "bucket": _LEAST_NUMBERS // options["dim"]}
    with TemporaryDirectory() as folder, atomic(target) as scratch:
        # No last line end: in `convert` it would become a word, with a row that nothing fills.
        (text := Path(folder, "lines.txt")).write_text("\n".join(lines), encoding="utf-8")
        task = json.dumps([kind, str(scratch), options | {"input": str(text)}])
        # Not a pool, which a Dask worker may not start.
        done = subprocess.run([sys.executable, "-P", "-m", __name__, task], capture_output=True)
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(f"fastText failed: {reason or done.returncode}")


def _train_here(kind: str, target: str, options: dict[str, Any]) -> None:
    paths = {
        name: os.fsencode(options[name]) for name in {"input", "pretrainedVectors"} & {*options}
    }
    getattr(fasttext, f"train_{kind}")(**options | paths).save_model(os.fsencode(target))


if __name__ == "__main__":
    _train_here(*json.loads(sys.argv[1]))
