"""Text files, plain or compressed, streamed a line at a time."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from xopen import xopen

from toolkit.errors import InputError

# Their syntax would be learnt as if it were prose.
_NOT_PROSE = {".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods", ".parquet"}
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ARCHIVES = {".zip", ".tar", ".tgz", ".7z"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} ({reason}). Name a whole, readable file.") from error


def check_corpus(paths: Sequence[Path]) -> None:
    for path in paths:
        suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name its files, as in {path / '*.txt'}.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe, and a corpus is read again. Save it as a file.")
        if suffixes & _ARCHIVES:
            raise InputError(f"{path} is an archive. Unpack it, and name its text files.")
        if ".txt" not in suffixes and (suffixes & _NOT_PROSE or _has_columns(path, suffixes)):
            raise InputError(f"{path} is a table. Save its texts as a .txt file, one on each line.")


def _has_columns(path: Path, suffixes: set[str]) -> bool:
    marks = [mark for suffix, mark in _SEPARATORS.items() if suffix in suffixes]
    start = list(islice(read_lines([path]), 20)) if marks else []
    return bool(start) and all(marks[0] in line for line in start)


def read_lines(paths: Sequence[Path]) -> Iterator[str]:
    """Every line that is not blank, without its outer spaces."""
    for path in paths:
        with reading(path), xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
            yield from filter(None, map(str.strip, file))
