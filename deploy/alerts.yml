# Example Prometheus rules. Tune the thresholds to your traffic.
# The scrape job must send FACTFOLD_METRICS_TOKEN: `authorization: {credentials_file: FILE}`.
groups:
  - name: factfold
    rules:
      - alert: FactfoldBacklogIsOld
        expr: factfold_backlog_age_seconds > 900
        for: 10m
        annotations:
          summary: Windows have waited over 15 minutes. Unless a backfill is running, add workers.
      - alert: FactfoldProviderIsPaused
        expr: factfold_paused_providers > 0
        for: 5m
        annotations:
          summary: The model keeps failing. Nothing is lost, and `factfold doctor` names the cause.
      - alert: FactfoldFindsNothing
        expr: factfold_empty_windows_in_a_row > 200
        annotations:
          summary: 200 windows in a row gave no claim. See a recent one with `factfold why --turn`.
      - alert: FactfoldIsNotSweeping
        expr: factfold_sweep_age_seconds > 60
        for: 2m
        annotations:
          summary: Beat, Redis or every control worker is down.
      - alert: FactfoldHasNoDatabase
        expr: factfold_database_up == 0
        for: 1m
        annotations:
          summary: Turns are being refused with 503.
      - alert: FactfoldHasRefusedRecords
        expr: factfold_refused_records > 0
        annotations:
          summary: Records sent through Celery could not be stored. `factfold refused` says why.
      - alert: FactfoldHasParkedTurns
        expr: factfold_parked_turns > 0
        for: 1h
        annotations:
          summary: "`factfold status` says why, and `factfold retry` puts them back."
      - alert: FactfoldTenantIsStalled
        expr: factfold_tenants_stalled > 0
        for: 5m
        annotations:
          summary: A tenant's backlog does not move. `factfold tenants --unhealthy` names it.
      - alert: FactfoldIndexingFails
        expr: factfold_tenants_failing_indexing > 0
        for: 10m
        annotations:
          summary: Search is missing new text. `factfold tenants --unhealthy` says where and why.
      - alert: FactfoldChoreFails
        expr: factfold_tenants_failing_chores > 0
        for: 10m
        annotations:
          summary: Cutting, judging or expiry fails. `factfold tenants --unhealthy` says where and why.
      - alert: FactfoldNightFailed
        expr: factfold_tenants_with_failed_night > 0
        annotations:
          summary: "`factfold tenants --unhealthy` says where and why, and `factfold consolidate` runs it again."
      - alert: FactfoldMissesItsNights
        expr: factfold_tenants_not_consolidated > 0
        for: 1h
        annotations:
          summary: "`factfold tenants --unhealthy` names the tenant, and `factfold reports` says why."
      - alert: FactfoldCannotDeliver
        expr: factfold_tenants_failing_webhooks > 0
        for: 15m
        annotations:
          summary: A receiver of webhooks fails or is behind. `factfold tenants --unhealthy` says where and why.
