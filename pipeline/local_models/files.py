"""Download a model, and convert it once for every home."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
ENCODER_FILES = ("config.json", TOKENIZER_FILE, "model.safetensors")


class ModelUnavailable(Exception):
    pass


def download(repository: str, files: Sequence[str]) -> Path:
    print(f"Downloading {repository} (first use only)", file=sys.stderr)
    return fetched(repository, files)


def fetched(repository: str, files: Sequence[str]) -> Path:
    """From the hub's own cache, if they are there."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=list(files)))
    except Exception as error:  # The hub's HTTP client and its storage client share no base error.
        raise ModelUnavailable(f"Could not download {repository}: {error}") from error


def ensure_converted(
    target: Path, repository: str, files: Sequence[str], convert: Callable[[Path, Path], object]
) -> Path:
    """`convert` reads the download and writes a file or a folder, which becomes `target` only when it is whole."""
    from safetensors import SafetensorError

    if target.exists():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                _convert_aside(download(repository, files), target, convert)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise ModelUnavailable(f"Could not convert {repository} into {target}: {error!r}") from error
    return target


def _convert_aside(source: Path, target: Path, convert: Callable[[Path, Path], object]) -> None:
    prefix = f"{target.name}.partial"
    for abandoned in target.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as folder:
        partial = Path(folder) / target.name
        convert(source, partial)
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(target)
