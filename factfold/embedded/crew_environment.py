"""The environment that hands a command's settings to the processes of its crew."""

import hashlib
import json
import os
from collections.abc import Mapping

from pydantic import SecretStr

from factfold.embedded.endpoints import LOOPBACK, Endpoint
from factfold.embedded.weights import MODEL_NAME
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
    environment = inherited | settings_as_variables(settings)
    if model is None:
        return environment
    # Chat text for the embedded model must not leave the machine through a proxy.
    unproxied = ",".join(filter(None, [environment.get("no_proxy") or environment.get("NO_PROXY"), LOOPBACK]))
    return environment | {
        "FACTFOLD_LLM_BASE_URL": model_url(model),
        "FACTFOLD_LLM_MODEL": MODEL_NAME,
        "FACTFOLD_LLM_API_KEY": model.password,
        "FACTFOLD_LLM_PROFILE": "small",
        "FACTFOLD_CONCURRENCY": "1",
        "no_proxy": unproxied,
        "NO_PROXY": unproxied,
    }


def model_url(model: Endpoint) -> str:
    return f"http://{LOOPBACK}:{model.port}/v1"


def digest(values: Mapping[str, str | None]) -> str:
    """Lets settings be compared later without storing their secrets."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _variable_name(setting: str) -> str:
    alias = Settings.model_fields[setting].validation_alias
    return alias if isinstance(alias, str) else f"FACTFOLD_{setting.upper()}"
