"""The environment that hands a command's settings to the processes of its crew."""

import hashlib
import json
import os
from collections.abc import Mapping

from pydantic import SecretStr

from factfold.embedded.endpoints import LOOPBACK, Endpoint
from factfold.embedded.weights import model_name
from workers.settings import Settings


def settings_as_variables(settings: Settings) -> dict[str, str]:
    return {
        _variable_name(name): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in settings
        if value is not None
    }


def crew_environment(settings: Settings, model: Endpoint | None) -> dict[str, str]:
    ours = {_variable_name(name) for name in Settings.model_fields}
    # Celery would prefer another project's CELERY_BROKER_URL to our Redis.
    inherited = {
        name: value for name, value in os.environ.items() if name not in ours and not name.startswith("CELERY_")
    }
    if model is None:
        return inherited | settings_as_variables(settings)
    return inherited | settings_as_variables(with_embedded_model(settings, model)) | proxy_exemption()


def with_embedded_model(settings: Settings, model: Endpoint) -> Settings:
    server = {"llm_base_url": model_url(model), "llm_model": model_name(), "llm_api_key": SecretStr(model.password)}
    return settings.model_copy(update=server | {"llm_profile": "small", "concurrency": 1})


def proxy_exemption() -> dict[str, str]:
    """Chat text for the embedded model must not leave the machine through a proxy."""
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    return {"no_proxy": unproxied, "NO_PROXY": unproxied}


def model_url(model: Endpoint) -> str:
    return f"http://{LOOPBACK}:{model.port}/v1"


def digest(values: Mapping[str, str | None]) -> str:
    """Lets settings be compared later without storing their secrets."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _variable_name(setting: str) -> str:
    alias = Settings.model_fields[setting].validation_alias
    return alias if isinstance(alias, str) else f"FACTFOLD_{setting.upper()}"
