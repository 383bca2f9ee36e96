"""What `status` and `doctor` advise for each kind of problem that `storage.tenants.overview` finds."""

from typing import TYPE_CHECKING

from factfold.cli.output import counted

if TYPE_CHECKING:
    from storage.database import Connection

ADVICE = {
    "stalled": ("workers", "`factfold doctor` checks the workers, and `factfold drain --tenant NAME` reads it now."),
    "parked": ("parked", "`factfold status --tenant NAME` says why, and `factfold retry --all-tenants` retries."),
    "refused": ("refused", "`factfold refused --tenant NAME` says why."),
    "budget": ("budget", "Wait for midnight UTC, or raise `tenant --tenant NAME --daily-tokens`."),
    "night_failed": ("consolidation", "Mend the cause, and run `factfold consolidate`."),
    "night_overdue": ("nights", "Keep beat running, as `factfold up` does, or see `factfold reports --tenant NAME`."),
    "indexing": ("indexing", "The workers' log has the details. Search misses what is not indexed."),
    "chore": ("chores", "The workers' log has the details. It is tried again by itself."),
    "webhook": ("webhooks", "`factfold webhook list --tenant NAME` has the address. Events wait for 30 days."),
}
"""Each with the name of its check in `doctor`."""


def tenantless_refusals(connection: "Connection") -> str | None:
    """Describe the refused records that are no tenant's problem, if there are any."""
    from storage import refused

    count = refused.count(connection, refused.NO_TENANT)
    return f"{counted(count, 'record')} sent through Celery named no valid tenant" if count else None
