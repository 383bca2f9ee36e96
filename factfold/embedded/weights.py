"""The embedded model's weights: downloaded and converted once, then shared by every home."""

import os
import sys
from pathlib import Path

from factfold.embedded.errors import ServiceError
from factfold.embedded.locks import locked
from workers.settings import Settings

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PRE_TOKENIZER = "smollm"
MODEL_NAME = REPOSITORY.rpartition("/")[2].lower()
SOURCE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def ensure_model(settings: Settings) -> Path:
    """Return the model's GGUF file, making it on first use."""
    model = settings.cache / "models" / f"{MODEL_NAME}-q8_0.gguf"
    if model.exists():
        return model
    try:
        model.parent.mkdir(parents=True, exist_ok=True)
        with locked(model.with_suffix(".lock")):
            if not model.exists():
                _convert_atomically(_download(), model)
    except (OSError, ValueError) as error:
        raise ServiceError(f"Could not convert {REPOSITORY} into {model}: {error}") from error
    return model


def _download() -> Path:
    from huggingface_hub import snapshot_download

    print(f"Downloading {REPOSITORY} (first use only)", file=sys.stderr)
    try:
        return Path(snapshot_download(REPOSITORY, allow_patterns=list(SOURCE_FILES)))
    except Exception as error:  # The hub's HTTP client and its storage client share no base error.
        raise ServiceError(f"Could not download {REPOSITORY}: {error}") from error


def _convert_atomically(source: Path, model: Path) -> None:
    from factfold.embedded.conversion import convert

    print(f"Converting it into {model}", file=sys.stderr)
    partial = model.with_suffix(".partial")
    try:
        convert(source, partial, PRE_TOKENIZER)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(model)
    finally:
        partial.unlink(missing_ok=True)
