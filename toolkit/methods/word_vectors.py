"""Where the two fastText methods get their vectors."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolkit.cache import cache_entry
from toolkit.data.corpus import reading
from toolkit.errors import InputError
from toolkit.methods.protocol import Setup, Weights
from toolkit.storage import digest, digest_files, read_json, write_json
from toolkit.system import expanded
from toolkit.zoo import vectors

_RECORD = "vectors.json"


class WordVectors:
    """The user's file, or else vectors trained on the unlabelled text, or else on a cell's rows."""

    def __init__(self, setup: Setup, *, by_letter: bool = False) -> None:
        self.setup, self.by_letter, self.texts_read = setup, by_letter, 0
        self.shared: Any = None
        self.weights = None
        if setup.vectors:
            file = expanded(setup.vectors)
            file = (setup.received or file.parent) / file.name
            self.weights = Weights(file.name, setup.vectors, [file], shown=False)
            with reading(file):
                origin = self.weights.hash
            if file.suffix == ".vec":
                vectors.width_of(file)
            else:
                self.shared = vectors.open_vectors(file)
        else:
            origin = digest_files(Path(vectors.__file__)) + "letters" * by_letter
        needed = self.shared is None and (self.weights or setup.unlabeled is not None)
        self.preparation = origin if needed else None

    def prepare(self, folder: Path | None = None) -> Path | None:
        if self.preparation is None:
            return None
        texts = [] if self.weights else self._spaced(self.setup.unlabeled or [])
        entry = folder or cache_entry("vectors", digest(self.preparation, texts))
        file = entry / vectors.FILE
        try:
            whole = read_json(entry / _RECORD)["checksum"] == digest_files(file)
        except (OSError, InputError):
            whole = False
        if not whole:
            if self.weights:
                vectors.convert(self.weights.files[0], file)
            count = vectors.train_vectors(texts, file, seed=0) if texts else 0
            write_json(entry / _RECORD, {"checksum": digest_files(file), "texts_read": count})
        self.texts_read = read_json(entry / _RECORD)["texts_read"]
        self.shared = vectors.open_vectors(file)
        return entry

    def _spaced(self, texts: Sequence[str]) -> Sequence[str]:
        return [" ".join(text) for text in texts] if self.by_letter else texts

    def for_cell(self, texts: Sequence[str], seed: int) -> Any:
        if self.shared is not None:
            return self.shared
        with TemporaryDirectory() as folder:
            vectors.train_vectors(self._spaced(texts), file := Path(folder, vectors.FILE), seed)
            return vectors.open_vectors(file)
