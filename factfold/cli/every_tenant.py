"""Choose the tenants that a command covers, and report those in which it failed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from factfold.cli.failures import FAILED
from factfold.cli.options import chosen_tenant
from factfold.cli.output import counted, tell

if TYPE_CHECKING:
    from storage.database import Row

TENANTS_NAMED = 5

AllTenants = Annotated[bool, typer.Option("--all-tenants", help="Every tenant, with `tenant` in each row.")]
NamedTenant = Annotated[str | None, typer.Option(callback=chosen_tenant, help="Only this workspace or server.")]


def refuse_both(tenant: str | None, all_tenants: bool) -> None:
    if tenant and all_tenants:
        raise typer.BadParameter("give --tenant or --all-tenants, not both")


def some_of(items: Sequence[str]) -> str:
    """Join the first few, and count the rest."""
    rest = len(items) - TENANTS_NAMED
    return "; ".join(items[:TENANTS_NAMED]) + (f"; and {rest:,} more" if rest > 0 else "")


class Failures:
    """Names each tenant whose row has an `error` on standard error, and sets the exit status."""

    def __init__(self) -> None:
        self.tenants: list[str] = []

    def noted(self, rows: Iterable["Row"]) -> Iterator["Row"]:
        for row in rows:
            if row["error"]:
                self.tenants.append(row["tenant"])
                tell(f"Tenant {row['tenant']}: {row['error']}.", "red")
            yield row

    def exit_if_any(self) -> None:
        if self.tenants:
            tell(f"Not done in {counted(len(self.tenants), 'tenant')}: {some_of(self.tenants)}.", "red")
            raise typer.Exit(FAILED)
