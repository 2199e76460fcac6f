"""Files from the Hugging Face hub, downloaded once. No request waits without a limit."""

import re
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx2
from huggingface_hub import (
    HfApi,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)
from huggingface_hub.utils.tqdm import disable_progress_bars

from toolkit import progress
from toolkit.errors import HubBusy, InputError

SECONDS_TO_ANSWER, SECONDS_TO_FIND_A_FILE = 5.0, 15.0
SECONDS_BEFORE_ATTEMPTS = (0.0, 1.0, 4.0)
_ADDRESS = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@([^/]+))?/([^*?]+)")
_BUSY = (408, 425, 429)  # beside the server's own errors, from 500 on
_OUT_OF_REACH = (
    httpx2.ConnectError,
    httpx2.ProxyError,
    httpx2.TimeoutException,
    HFValidationError,
    OfflineModeIsEnabled,
)


def download(
    repository: str,
    files: Sequence[str],
    *,
    kind: str = "model",
    revision: str | None = None,
    nested: bool = True,
    enough: Sequence[str] = (),
) -> Path:
    """A folder with the repository's files that match these patterns. The last is the main one.

    While the hub is busy, the cache will do if it has that file, or one of those that are `enough`.
    It raises InputError where the hub is out of reach or refuses for good, and else HubBusy.
    """

    def cached() -> Path | None:
        try:
            folder = snapshot_download(
                repository,
                repo_type=kind,
                revision=revision,
                local_files_only=True,
                allow_patterns=list(files),
                ignore_patterns=None if nested else "*/*",
            )
        except (LocalEntryNotFoundError, HFValidationError):
            return None
        return Path(folder)

    answered = False
    for pause in SECONDS_BEFORE_ATTEMPTS:
        time.sleep(pause)
        try:
            found: Any = HfApi().repo_info(
                repository, repo_type=kind, revision=revision, timeout=SECONDS_TO_ANSWER
            )
            answered = True
            names = [file.rfilename for file in found.siblings or []]
            names = [name for name in names if nested or "/" not in name]
            wanted = [name for pattern in files for name in names if fnmatchcase(name, pattern)]
            _fetch(repository, wanted, kind, revision, found.sha)
        # The client raises its own errors, the system's and its HTTP library's.
        except Exception as error:
            if isinstance(error, OSError) and error.filename:  # this machine's disk, not the hub
                raise
            cause = error
        else:
            if not (folder := cached()):
                raise InputError(f"{repository} on the hub has no {files[-1]}. Check the name.")
            return folder

        final, folder = _is_final(cause, answered), cached()
        if folder and (final or any(any(folder.glob(one)) for one in (files[-1], *enough))):
            return folder
        if final:
            raise _refusal(repository, cause) from cause
        answered = True
    raise HubBusy(
        f"The hub failed to deliver {repository} ({_reason(cause)}). Try again in a few minutes."
    ) from cause


def _fetch(
    repository: str, names: Sequence[str], kind: str, revision: str | None, commit: str | None
) -> None:
    """File by file, as the library's own listing of a repository waits without a limit."""
    # The hub's own bars would draw over ours, and into logs.
    with disable_progress_bars(), progress.track(f"Fetching {repository}", total=None):
        for name in names:
            known = try_to_load_from_cache(repository, name, revision=commit, repo_type=kind)
            if not isinstance(known, str):
                # The download would go on asking a silent hub for minutes.
                address = hf_hub_url(repository, name, repo_type=kind, revision=revision)
                get_hf_file_metadata(address, timeout=SECONDS_TO_FIND_A_FILE)
                hf_hub_download(repository, name, repo_type=kind, revision=revision)


def _is_final(error: Exception, answered: bool) -> bool:
    """Whether trying again would be in vain. A hub that has once `answered` is within reach."""
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code < 500 and error.response.status_code not in _BUSY
    return isinstance(error, _OUT_OF_REACH) and not answered


def _refusal(repository: str, error: Exception) -> InputError:
    if isinstance(error, GatedRepoError):
        return InputError(
            f"{repository} is gated. Accept its terms on its page of the hub, and log in with "
            "`hf auth login`."
        )
    return InputError(f"The hub did not deliver {repository} ({_reason(error)}).")


def _reason(error: Exception) -> str:
    if isinstance(error, HfHubHTTPError):
        return f"HTTP {error.response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__


def data_file(address: str) -> Path:
    if not (match := _ADDRESS.fullmatch(address)):
        raise InputError(f"{address} names no file. Write hf://datasets/OWNER/NAME/FILE.")
    repository, revision, name = match.groups()
    path = download(repository, [name], kind="dataset", revision=revision and unquote(revision))
    if not (path / name).is_file():
        raise InputError(f"{repository} on the hub has no file {name}. Check the path.")
    return path / name
