"""Writes that are whole or absent, folders that are ours, and content hashes."""

import errno
import hashlib
import json
import os
import platform
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from toolkit import progress
from toolkit.errors import InputError
from toolkit.system import from_system

_PARTIAL = ".partial-"
_SCRATCH_NAME = re.compile(r"\.partial-(?:([0-9a-f]{20})-(\d+)-)?[0-9a-f]{32}")
_SECONDS_UNTIL_ABANDONED = 24 * 3600
_LOCK = ".lock"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` once it is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(target.parent)
    writer = f"{digest(platform.node())}-{os.getpid()}"
    scratch = target.with_name(f"{_PARTIAL}{writer}-{uuid.uuid4().hex}")
    try:
        yield scratch
        with scratch.open("rb+") as written:  # or a power cut could leave the new name empty
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(
                f"There is no room to write {target}. Free disk space, and run it again."
            ) from error
        if error.errno in (errno.EACCES, errno.EROFS) and error.filename == str(scratch):
            raise OSError(
                f"Cannot write {target}: {error.strerror}. Make its folder writable, or work on a "
                "copy of it."
            ) from error
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def remove_abandoned(folder: Path) -> None:
    """The scratch files of killed processes. Those from another machine are judged by their age."""
    for path in folder.glob(f"{_PARTIAL}*"):
        if name := _SCRATCH_NAME.fullmatch(path.name):
            with suppress(OSError):
                dead = name[1] == digest(platform.node()) and not psutil.pid_exists(int(name[2]))
                if dead or time.time() - path.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                    path.unlink()


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as scratch:
        scratch.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, from_system(text).encode())


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, ensure_ascii=False, indent=2) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it, or run the command with a new --out."
        ) from error


def check_format(found: Any, oldest: int, current: int, folder: Path) -> None:
    if not isinstance(found, int) or found > current:
        raise InputError(f"{folder} was saved by a newer toolkit. Upgrade to open it.")
    if found < oldest:
        raise InputError(
            f"{folder} is from before the first release. Run its command again with a new --out."
        )


@contextmanager
def validating(path: Path) -> Iterator[None]:
    """Around the reading of a stored record."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged. Restore it, or run the command with a new --out."
        ) from error


def digest(*parts: Any) -> str:
    """A short hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def digest_files(*paths: Path) -> str:
    hashes = []
    for path in paths:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def digest_bytes(content: bytes) -> str:
    """As `digest_files` has it for a file with this content."""
    return digest([hashlib.sha256(content).hexdigest()])


def keep_if_edited(path: Path, *ours: str) -> None:
    """Move a file aside that is about to be replaced, unless it has one of these digests."""
    if path.exists() and digest_files(path) not in ours:
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        progress.warn(f"{path} may hold your own work, so it is kept as {kept.name}.")


def files_under(folder: Path) -> list[Path]:
    """Without the lock and unfinished writes."""
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def _is_marker(path: Path, key: str) -> bool:
    """By its content, as the user may have a file of that name."""
    try:
        content = read_json(path)
    except (OSError, InputError):
        return False
    return isinstance(content, dict) and isinstance(content.get(key), str | dict)


@contextmanager
def claim_folder(folder: Path, marker: str, key: str) -> Iterator[None]:
    """Hold `folder` for this process. It must be new, empty, or have our `marker` with `key`."""
    new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = [path.name for path in folder.iterdir() if path.name != _LOCK]
        empty = all(name.startswith(_PARTIAL) for name in names)
        if not (empty or _is_marker(folder / marker, key)):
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
