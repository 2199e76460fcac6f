"""Where the two fastText methods get their vectors."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolkit.cache import cache_entry
from toolkit.data.corpus import reading
from toolkit.errors import InputError
from toolkit.methods.protocol import Setup
from toolkit.storage import digest, digest_files, read_json, write_json
from toolkit.zoo import vectors

_RECORD = "vectors.json"


class WordVectors:
    """The user's file, or else vectors trained on the unlabelled text, or else on a cell's rows."""

    def __init__(self, setup: Setup, *, by_letter: bool = False) -> None:
        self.setup, self.by_letter, self.texts_read = setup, by_letter, 0
        self.files = [Path(setup.vectors).expanduser()] if setup.vectors else []
        self.files = [(setup.received or file.parent) / file.name for file in self.files]
        self.source = setup.vectors or "no pretrained weights"
        self.shared: Any = None
        for file in self.files:
            with reading(file):
                self.origin = digest_files(file)
            if file.suffix == ".vec":
                vectors.width_of(file)
            else:
                self.shared = vectors.open_vectors(file)
        if not self.files:
            self.origin = digest_files(Path(vectors.__file__)) + "letters" * by_letter
        needed = self.shared is None and (self.files or setup.unlabeled is not None)
        self.preparation = self.origin if needed else None

    def prepare(self, folder: Path | None = None) -> Path | None:
        if self.preparation is None:
            return None
        texts = [] if self.files else self._spaced(self.setup.unlabeled or [])
        entry = folder or cache_entry("vectors", digest(self.origin, texts))
        file = entry / vectors.FILE
        try:
            whole = read_json(entry / _RECORD)["checksum"] == digest_files(file)
        except (OSError, InputError):
            whole = False
        if not whole:
            if self.files:
                vectors.convert(self.files[0], file)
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
