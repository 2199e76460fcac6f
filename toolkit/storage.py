"""Writes that are whole or absent, content hashes and the cache folder."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from toolkit.errors import InputError

_PARTIAL = ".partial-"
_LOCK = ".lock"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` once it is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{_PARTIAL}{uuid.uuid4().hex}")
    try:
        yield scratch
        with scratch.open("rb+") as written:  # or a power cut could leave the new name empty
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(
                f"There is no room to write {target}. Free some, and the same command goes on."
            ) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as scratch:
        scratch.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    # A path from an ASCII locale holds its UTF-8 bytes undecoded.
    write_bytes(target, text.encode(errors="surrogateescape"))


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, ensure_ascii=False, indent=2) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().decode(errors="replace"))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or start anew.") from error


def check_format(found: int, current: int, folder: Path) -> None:
    if found > current:
        raise InputError(f"{folder} was saved by a newer toolkit. Upgrade to open it.")
    if found < current:
        raise InputError(
            f"{folder} is from before the first release. Make it anew, in a new folder."
        )


def digest(*parts: Any) -> str:
    """A short hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def digest_files(*paths: Path) -> str:
    hashes = []
    for path in paths:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def files_under(folder: Path) -> list[Path]:
    """Without the lock and unfinished writes."""
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def cache_folder() -> Path:
    return user_cache_path("toolkit", appauthor=False)


@contextmanager
def claim_folder(folder: Path, marker: str) -> Iterator[None]:
    """Hold `folder` for this process. It must be new, empty, or ours: one that holds `marker`."""
    new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = [path.name for path in folder.iterdir()]
        if marker not in names and any(not name.startswith((_PARTIAL, _LOCK)) for name in names):
            raise InputError(f"{folder} holds other files. Choose a new or empty folder for --out.")
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or choose another --out."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from error
    with lock:
        for leftover in folder.rglob(f"{_PARTIAL}*"):  # of a process that was killed
            leftover.unlink()
        try:
            yield
        finally:
            # Input that was refused leaves no folder behind.
            if new and [path.name for path in folder.iterdir()] == [_LOCK]:
                shutil.rmtree(folder, ignore_errors=True)
