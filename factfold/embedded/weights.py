"""The embedded model's weights: a public base model with Factfold's adapter, merged once, then shared by every home."""

import hashlib
from pathlib import Path

from factfold.embedded.errors import ServiceError
from pipeline.extraction.labels import BASE_MODEL, PROMPT_END, PROMPT_START
from pipeline.local_models.files import ModelUnavailable, ensure_converted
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
    try:
        return ensure_converted(settings.cache / "models" / f"{model_name()}.gguf", BASE_MODEL, SOURCE_FILES, _convert)
    except ModelUnavailable as error:
        raise ServiceError(str(error)) from error


def _convert(source: Path, model: Path) -> None:
    from factfold.embedded.conversion import Tuning, convert

    convert(source, model, PRE_TOKENIZER, Tuning(ADAPTER, CHAT_TEMPLATE))
