"""`serve` and `serve-model`."""

from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from factfold.embedded.weights import ensure_model
from factfold.http.app import server_for
from factfold.http.services import Services
from storage.database import Database
from workers.logs import configure_logging
from workers.settings import DEFAULT_HTTP_PORT, Settings

CONNECTIONS = 12


def serve(host: str | None, port: int | None) -> None:
    settings = Settings()
    configure_logging(settings.log_level)
    with Database(ensure_postgres(settings), connections=CONNECTIONS) as database:
        services = Services(settings.model_copy(update={"redis_url": ensure_redis(settings)}), database)
        server_for(services, host or settings.http_host, port or settings.http_port or DEFAULT_HTTP_PORT).run()


def serve_model(host: str, port: int) -> None:
    from factfold.embedded import model_server

    settings = Settings()
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    model_server.serve(ensure_model(settings), port, key, host)
