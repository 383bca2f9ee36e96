"""Which model servers the settings name, and which key may go to each."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import SecretStr

from pipeline.models.endpoint import is_openai
from workers.settings import Settings

DEFAULT_MODEL = "gpt-4.1-mini"


@dataclass(frozen=True)
class ChosenModel:
    base_url: str
    name: str
    api_key: str | None = field(repr=False)

    @property
    def provider(self) -> str:
        """The model's name and address, without any password in the URL, so that it is safe to show and store."""
        url = urlsplit(self.base_url)
        return f"{self.name} at {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def provider_of(settings: Settings) -> str:
    """The name under which the reader's outages are recorded."""
    return "the embedded reader" if settings.uses_embedded_model else chosen_model(settings).provider


def judges_provider(settings: Settings) -> str:
    """The same for the judge. A hosted model does both jobs, and is paused for both."""
    return "the embedded judge" if settings.uses_embedded_model else provider_of(settings)


def chosen_model(settings: Settings) -> ChosenModel:
    return _at(settings, settings.llm_base_url, settings.llm_model or DEFAULT_MODEL, settings.llm_api_key)


def chosen_embedding_server(settings: Settings) -> ChosenModel | None:
    """Choose an `openai:` embedder's own server, or else that of the language model. A local embedder has none."""
    kind, _, name = settings.embedder.partition(":")
    if kind != "openai":
        return None
    if settings.embedder_base_url:
        return _at(settings, settings.embedder_base_url, name, settings.embedder_api_key)
    return _at(settings, settings.llm_base_url, name, settings.llm_api_key)


def destination(settings: Settings) -> str:
    """Say where chat text goes."""
    servers = (None if settings.uses_embedded_model else chosen_model(settings), chosen_embedding_server(settings))
    if places := " and ".join(server.provider for server in servers if server):
        return f"Chat text is sent to {places}."
    return "Chat text stays on this machine, with the embedded reader."


def _at(settings: Settings, base_url: str | None, name: str, key: SecretStr | None) -> ChosenModel:
    assert base_url is not None
    key = key or (settings.openai_api_key if is_openai(base_url) else None)
    return ChosenModel(base_url, name, key.get_secret_value() if key else None)
