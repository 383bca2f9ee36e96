"""Settings, read from the environment."""

from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from pipeline.extract.defaults import PACK_TOKENS
from pipeline.models.store import ModelStore
from workers.urls import checked_base_url, checked_database_url, checked_redis_url

DEFAULT_HTTP_PORT = 8642
OPENAI_URL = "https://api.openai.com/v1"

BaseUrl = Annotated[str, AfterValidator(checked_base_url)]


class SettingsError(Exception):
    pass


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FACTFOLD_", env_ignore_empty=True, populate_by_name=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("factfold"))
    cache: Path = Field(default_factory=lambda: platformdirs.user_cache_path("factfold"))
    models: Path | None = None
    """A folder that `factfold download` filled, to be used in place of the hub."""
    database_url: Annotated[str, AfterValidator(checked_database_url)] | None = None
    redis_url: Annotated[str, AfterValidator(checked_redis_url)] | None = None

    http_host: str = "127.0.0.1"
    http_port: int | None = Field(default=None, ge=1, le=65535)
    rate_limit: int = Field(default=12_000, gt=0)
    """Requests a minute, for each token."""
    metrics_token: SecretStr | None = None
    """The bearer token of `/metrics`, which is closed without one."""

    llm_base_url: BaseUrl | None = None
    llm_model: str | None = None
    llm_api_key: SecretStr | None = None
    llm_timeout: float = Field(default=120, gt=0)
    llm_max_tokens: int | None = Field(default=None, gt=0)
    llm_reasoning_effort: str | None = Field(default=None, pattern=r"^[a-z]+$")
    """Any word, since each provider has its own."""
    openai_api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    """The key for OpenAI's own address, if a base URL names that and has no key of its own."""

    judge: bool = True
    """Whether a local model judges look-alike values, where rules cannot."""

    embedder: str = Field(default="onnx:Xenova/all-MiniLM-L6-v2", pattern=r"^(none|(onnx|static|openai):.+)$")
    embedder_base_url: BaseUrl | None = None
    embedder_api_key: SecretStr | None = None

    concurrency: int = Field(default=8, gt=0)
    """Calls for extraction at once, for each worker process."""
    pack_tokens: int = Field(default=PACK_TOKENS, ge=0)
    """The most chat text that is read for claims in one call of a backfill. 0 gives each window a call."""
    lease_seconds: float = Field(default=30, gt=0)
    silence_seconds: float = Field(default=600, gt=0)
    window_turns: int = Field(default=30, gt=0)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    tenants_file: Path | None = None
    """Set by a command for the workers that it starts: a JSON list of the only tenants that they serve."""

    @field_validator("home", "cache", "models")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @model_validator(mode="after")
    def _guesses_no_address(self) -> Self:
        if (self.llm_model or self.llm_api_key) and not self.llm_base_url:
            raise _no_address("FACTFOLD_LLM_MODEL or FACTFOLD_LLM_API_KEY is set", "FACTFOLD_LLM_BASE_URL")
        shares_server = self.llm_base_url and not self.embedder_api_key
        if self.embedder.startswith("openai:") and not (self.embedder_base_url or shares_server):
            raise _no_address("FACTFOLD_EMBEDDER names a hosted model", "FACTFOLD_EMBEDDER_BASE_URL")
        return self

    @property
    def model_store(self) -> ModelStore:
        return ModelStore(self.cache, self.models)

    @property
    def uses_embedded_model(self) -> bool:
        return not self.llm_base_url


def _no_address(cause: str, variable: str) -> SettingsError:
    return SettingsError(
        f"{cause}, but not the address that chat text may be sent to. "
        f"Add this line, with your server's address if it is not OpenAI: export {variable}={OPENAI_URL}"
    )
