"""The embedded model's weights: a public base model with Factfold's adapter, merged once, then shared by every home."""

import hashlib
import os
import sys
from pathlib import Path

from factfold.embedded.errors import ServiceError
from factfold.embedded.locks import locked
from pipeline.extraction.labels import BASE_MODEL, PROMPT_END, PROMPT_START
from workers.settings import Settings

ADAPTER = Path(__file__).with_name("extractor.safetensors")
PRE_TOKENIZER = "smollm"
CHAT_TEMPLATE = f"{PROMPT_START}{{{{ messages[-1]['content'] }}}}{{{{ {PROMPT_END!r} }}}}"
SOURCE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def model_name() -> str:
    """It changes with the adapter, so that a new release converts again and its claims can be told apart."""
    return f"factfold-extractor-{hashlib.sha256(ADAPTER.read_bytes()).hexdigest()[:8]}"


def ensure_model(settings: Settings) -> Path:
    """Return the model's GGUF file, making it on first use."""
    model = settings.cache / "models" / f"{model_name()}.gguf"
    if model.exists():
        return model
    try:
        model.parent.mkdir(parents=True, exist_ok=True)
        with locked(model.with_suffix(".lock")):
            if not model.exists():
                _convert_atomically(_download(), model)
    except (OSError, ValueError) as error:
        raise ServiceError(f"Could not convert {BASE_MODEL} into {model}: {error}") from error
    return model


def _download() -> Path:
    from huggingface_hub import snapshot_download

    print(f"Downloading {BASE_MODEL} (first use only)", file=sys.stderr)
    try:
        return Path(snapshot_download(BASE_MODEL, allow_patterns=list(SOURCE_FILES)))
    except Exception as error:  # The hub's HTTP client and its storage client share no base error.
        raise ServiceError(f"Could not download {BASE_MODEL}: {error}") from error


def _convert_atomically(source: Path, model: Path) -> None:
    from factfold.embedded.conversion import Tuning, convert

    print(f"Converting it into {model}", file=sys.stderr)
    partial = model.with_suffix(".partial")
    try:
        convert(source, partial, PRE_TOKENIZER, Tuning(ADAPTER, CHAT_TEMPLATE))
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(model)
    finally:
        partial.unlink(missing_ok=True)
