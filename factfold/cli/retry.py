"""The command that puts parked work back."""

from collections import Counter, defaultdict

import typer

from factfold.cli.database import open_database, open_existing_database
from factfold.cli.every_tenant import AllTenants, Failures, NamedTenant, refuse_both
from factfold.cli.options import Json
from factfold.cli.output import counted, result, say, write_json

app = typer.Typer()


@app.command()
def retry(all_tenants: AllTenants = False, tenant: NamedTenant = None, json: Json = False) -> None:
    """Put parked turns and pairs back in the queue, try refused records again, and end the pause of any provider."""
    from pipeline.all_tenants import impatient_transaction, in_each_tenant
    from pipeline.ingest.enqueued import retry_refused
    from storage import providers, queue, statements
    from storage.database import Row

    refuse_both(tenant, all_tenants)
    failures = Failures()
    # A tenant that is found locked halfway is tried twice.
    done: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with open_existing_database() if all_tenants else open_database(tenant or "default") as database:

        def unpark(each: str, patience: float) -> Row:
            with impatient_transaction(database, patience) as connection:
                turns, pairs = queue.unpark(connection, each), statements.unjudged(connection, [each]).parked
                statements.unpark(connection, each)
            done[each].update(retried=turns, pairs=pairs)
            done[each].update(retried=retry_refused(database, each, patience))
            return dict(done[each])

        rows = (
            list(failures.noted(in_each_tenant(database, unpark))) if all_tenants else [unpark(tenant or "default", 0)]
        )
        with database.connection() as connection:
            providers.resume_all(connection)
    counts = {noun: sum(row.get(name, 0) for row in rows) for name, noun in (("retried", "turn"), ("pairs", "pair"))}
    what = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
    sentence = f"{what} put back; the workers or `factfold drain` process them." if what else "Nothing was put back."
    if not all_tenants:
        result({"retried": counts["turn"]}, sentence, json)
    elif json:
        write_json(rows)
    else:
        say(sentence)
    failures.exit_if_any()
