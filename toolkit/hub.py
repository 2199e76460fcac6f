"""Files from the Hugging Face hub, downloaded once. A silent hub costs seconds."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import disable_progress_bars

from toolkit import progress
from toolkit.errors import InputError

SECONDS_TO_ANSWER = 5.0
_ADDRESS = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@([^/]+))?/([^*?]+)")


def download(
    repository: str,
    files: Sequence[str],
    *,
    kind: str = "model",
    revision: str | None = None,
    nested: bool = True,
) -> Path:
    """A folder that holds the repository's files matching these patterns."""
    # The client raises its own errors, the system's and its HTTP library's.
    refusal: Exception | None = None
    try:
        # The download's own first request waits without a limit.
        HfApi().repo_info(repository, repo_type=kind, revision=revision, timeout=SECONDS_TO_ANSWER)
    except Exception as error:
        refusal = error
    try:
        # The hub's own bars would draw over ours, and into logs.
        with disable_progress_bars(), progress.track(f"Fetching {repository}", total=None):
            folder = snapshot_download(
                repository,
                repo_type=kind,
                revision=revision,
                allow_patterns=list(files),
                ignore_patterns=None if nested else "*/*",
                local_files_only=refusal is not None,
            )
    except Exception as error:
        cause = refusal or error
        reason = type(cause).__name__
        if isinstance(cause, HfHubHTTPError):
            reason = f"HTTP {cause.response.status_code}"
        raise InputError(f"The hub did not deliver {repository} ({reason}).") from error
    return Path(folder)


def data_file(address: str) -> Path:
    if not (match := _ADDRESS.fullmatch(address)):
        raise InputError(f"{address} names no file. Write hf://datasets/OWNER/NAME/FILE.")
    repository, revision, name = match.groups()
    path = download(repository, [name], kind="dataset", revision=revision and unquote(revision))
    if not (path / name).is_file():
        raise InputError(f"{repository} on the hub has no file {name}. Check the path.")
    return path / name
