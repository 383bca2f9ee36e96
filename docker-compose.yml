# docs/how-to/deploy.md has the steps. Passwords go into URLs, so make them with `openssl rand -hex 24`.
name: factfold

x-factfold: &factfold
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["models:/cache"]
  # Every setting in it is passed on, but for those below, which belong to the containers.
  env_file: .env
  environment:
    FACTFOLD_CACHE: /cache
    FACTFOLD_HTTP_HOST: 0.0.0.0
    FACTFOLD_DATABASE_URL: postgresql://factfold:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/factfold
    FACTFOLD_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-probe: &probe
  interval: 30s
  timeout: 20s
  start_period: 60s
  start_interval: 3s

services:
  postgres:
    image: pgvector/pgvector:pg18
    user: postgres
    restart: unless-stopped
    # A parallel query can need more shared memory than Docker's 64 MB.
    shm_size: 2gb
    # A logged statement can quote chat text.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse, -c, log_min_messages=log]
    environment:
      POSTGRES_USER: factfold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host=127.0.0.1, --username=factfold]

  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    # Only `factfold.ingest` needs it to keep anything.
    command: [sh, -c, 'exec redis-server --appendonly yes --appendfsync always --port "$${REDIS_PORT:-6379}" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["broker:/data"]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, 'redis-cli -p "$${REDIS_PORT:-6379}" ping | grep -q PONG']

  migrate:
    <<: *factfold
    command: [factfold, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *factfold
    command: [factfold, serve]
    ports: ["127.0.0.1:${FACTFOLD_HTTP_PORT:-8642}:${FACTFOLD_HTTP_PORT:-8642}"]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, 'python -c "from urllib.request import urlopen; urlopen(''http://127.0.0.1:$${FACTFOLD_HTTP_PORT:-8642}/readyz'')"']

  control:
    <<: *factfold
    command: [celery, -A, workers, worker, --queues=factfold.control, --hostname=control@%h]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, 'celery -A workers inspect ping --timeout=10 --destination="control@$$(uname -n)"']

  extract:
    <<: *factfold
    command: [celery, -A, workers, worker, --queues=factfold.extract, --hostname=extract@%h]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, 'celery -A workers inspect ping --timeout=10 --destination="extract@$$(uname -n)"']

  beat:
    <<: *factfold
    command: [celery, -A, workers, beat]
    healthcheck:
      <<: *probe
      # It saves its schedule every three minutes.
      test: [CMD-SHELL, "find . -maxdepth 1 -name 'celerybeat-schedule*' -mmin -5 | grep -q ."]

volumes:
  database:
  broker:
  models:
