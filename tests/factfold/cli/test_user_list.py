from tests.pipeline.ingest.test_slack import DAY, LISTS, message, zipped


def test_an_import_stores_the_user_list_and_why_names_it_but_a_dry_run_stores_nothing(factfold, tmp_path):
    users = [{"id": "U1", "name": "ana", "profile": {"title": "Florist"}}]
    export = zipped(tmp_path / "export.zip", LISTS | {"users.json": users, DAY: [message()]})
    factfold.run("import", export, "--dry-run")
    assert factfold.rows("facts") == []
    assert "1 claim of titles" in factfold.run("import", export, "--no-wait").stderr
    [fact] = factfold.rows("facts")
    assert (fact["subject_name"], fact["value"]) == ("ana", "Florist")
    assert "Slack’s user list" in factfold.run("why", fact["id"]).stdout
