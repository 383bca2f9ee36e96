"""How a tenant's pipeline and its conflicts are faring."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from storage import consolidations, providers, tenants
from storage.database import Connection, Row, now, one
from storage.named_queries import load

SQL = load("health")

REPORTS_SHOWN = 14
TURNS_COUNTED = 5000
CONFLICTS_READ = 1000
SLOTS_READ = 100
WORK_OVERDUE = timedelta(minutes=2)


def overview(connection: Connection, tenant: str) -> Row:
    """Gather the health page's figures. Backlog and tokens cover every audience; conflicts, only public memory."""
    return (
        _work(connection, tenant)
        | _latest_conflicts(connection, tenant)
        | {
            "tokens_by_day": [
                (row["day"].date(), row["tokens"])
                for row in connection.execute(SQL["tokens_by_day"], {"tenant": tenant})
            ],
            "reports": consolidations.reports(connection, tenant, REPORTS_SHOWN),
        }
    )


def totals_among(connection: Connection, tenant: str, granted: Collection[str] | None) -> Row:
    """Count what `status` does, in public memory and the granted private channels. None grants all of them."""
    scope = {"tenant": tenant, "granted": None if granted is None else list(granted)}
    return one(connection.execute(SQL["totals_among"], scope))


def parked_turns(connection: Connection, tenant: str, audience: str, offset: int, limit: int) -> list[Row]:
    """List the parked turns that an audience may see, the earliest first."""
    scope = {"tenant": tenant, "audience": audience, "offset": offset, "limit": limit}
    return connection.execute(SQL["parked"], scope).fetchall()


def _work(connection: Connection, tenant: str) -> Row:
    """Say what waits, and what keeps it waiting. A count above `turns_counted` is only a lower bound."""
    backlog = one(connection.execute(SQL["backlog"], {"tenant": tenant, "limit": TURNS_COUNTED + 1}))
    outages = providers.outages(connection, awaiting_trial=False)
    budget, moment = tenants.budget(connection, tenant), now(connection)
    is_overdue = moment - (backlog["untaken_since"] or moment) > WORK_OVERDUE
    return {
        "backlog": backlog,
        "turns_counted": TURNS_COUNTED,
        "outages": outages,
        "budget": budget,
        "is_sweeping": backlog["swept_at"] is not None and moment - backlog["swept_at"] <= tenants.SWEEP_OVERDUE,
        "is_stalled": is_overdue and not outages and not budget.is_spent,
        "now": moment,
    }


def _latest_conflicts(connection: Connection, tenant: str) -> Row:
    """Count the latest conflicts, and look for flips in the slots that had most of them."""
    latest = connection.execute(SQL["latest_conflicts"], {"tenant": tenant, "limit": CONFLICTS_READ}).fetchall()
    busiest = Counter((row["subject"], row["slot"]) for row in latest).most_common(SLOTS_READ)
    slots = {"subjects": [subject for (subject, _), _ in busiest], "slots": [slot for (_, slot), _ in busiest]}
    return {
        "conflicts_read": len(latest),
        "by_key": Counter(row["key"] for row in latest).most_common(),
        "by_rule": Counter(row["rule"] for row in latest).most_common(),
        "flipping": connection.execute(SQL["flipping"], slots | {"tenant": tenant}).fetchall(),
    }
