import pytest

from storage import tokens
from storage.database import Database

pytestmark = pytest.mark.slow


def test_it_is_made_on_purpose_listed_and_stays_revoked_through_a_restore(factfold, database_url, tmp_path):
    for unfit in (["--scope=admin"], ["--all-tenants", "--scope=sql"], ["--all-tenants", "--scope=read", "--tenant=a"]):
        factfold.run("token", "create", *unfit, status=2)
    (made,) = factfold.rows("token", "create", "--all-tenants", "--scope=write")
    with Database(database_url) as database, database.connection() as connection:
        kept = tokens.create(connection, None, [tokens.Scope.READ], None)
        own = tokens.create(connection, "default", [tokens.Scope.READ], None)
    factfold.run("backup", tmp_path / "backup")
    factfold.run("token", "revoke", made["id"])
    factfold.run("restore", "--replace", tmp_path / "backup")
    listed = {row["id"]: (row["tenant"], bool(row["revoked_at"])) for row in factfold.rows("token", "list")}
    assert listed == {made["id"]: (None, True), kept.id: (None, False), own.id: ("default", False)}
