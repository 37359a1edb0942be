"""job export and job import."""

import json

import pytest

import headrace

SWITCHES = """{"Switch": {"GraphFusion": {"ALL": "off", "Some kept name": "on"}},
               "Priority": {"GraphFusion": {"Top": {"APass": 5}}}}"""


def job_file(settings, **more):
    jobs = [{"name": "early", "settings": {}}, {"name": "j", "settings": settings}]
    return json.dumps({"version": 1, "jobs": jobs, **more})


def test_all_kinds_of_settings_come_back_under_another_name(client, cli, tmp_path):
    (tmp_path / "switches").write_text(SWITCHES)
    cli("pass", "import", "j", tmp_path / "switches")
    cli("pass", "import", "j", "--option", "opt_module.fe=3:37")
    client.register_pass("j", "mine", description="Mine, très bien")
    client.set_pass("j", "mine", False)
    client.set_dump("j", layers=["a*"], steps="3-5")
    text = cli("job", "export", "j")
    assert json.loads(text)["jobs"][0]["revision"] == "5"
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "starts afresh" in cli("job", "import", tmp_path / "file", "--as", "copy")
    assert client.import_job("third", client.export_job("copy"))["summary"] == "job import"
    original, *copies = (client.export_job(job) for job in ("j", "copy", "third"))
    assert len({each["dump"].pop("id") for each in (original, *copies)}) == 3
    assert copies == [original, original]


def test_an_import_replaces_everything_as_a_new_revision(client):
    client.set_dump("j")
    with pytest.raises(headrace.Conflict):
        client.import_job("j", {}, if_revision=0)
    assert client.import_job("j", {}, if_revision=1)["revision"] == 2
    assert not client.export_job("j").get("dump")
    assert client.rollback_job("j")["settings"]["dump"]["enabled"]


def test_a_rule_for_the_coming_steps_gets_new_ones_if_a_rank_is_attached(client):
    with client.job("j"):
        client.set_dump("j", next=1)
    settings = client.export_job("j")
    assert client.import_job("idle", settings)["settings"]["dump"]["steps"] == "2"
    with client.job("busy", step=50):
        assert client.import_job("busy", settings)["settings"]["dump"]["steps"] == "52"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"dump": {"path": "../out"}}, "path"),
        ({"dump": {"steps": "5-3"}}, "5-3"),
        ({"passes": {"switches": [{"name": "a\n"}]}}, "not a pass's name"),
        ({"passes": {"switches": [{"name": "a"}, {"name": "a", "enabled": True}]}}, "on and off"),
        ({"passes": {"switches": [{"name": "a", "section": 9}]}}, "unknown section"),
        ({"passes": {"options": [{"key": "fe"}]}}, "must start with opt_module."),
        ({"passes": {"priorities": [{"name": "a", "section": 1, "priority": 3000}]}}, "under 3000"),
        ({"passes": {"registered": [{"name": "ALL"}]}}, "whole section"),
        ({"pases": {}}, "pases"),
    ],
)
def test_bad_settings_change_nothing(client, cli, tmp_path, settings, words):
    (tmp_path / "file").write_text(job_file(settings))
    assert words in cli("job", "import", tmp_path / "file", status=1)
    with pytest.raises(headrace.InvalidArgument, match=words):
        client.import_job("j", settings)
    assert client.list_jobs() == []


def test_bad_files_and_commands_are_named(client, cli, tmp_path):
    for content, words in (
        (b"", "is empty"),
        (b'{"dump": {}}', 'no "version"'),
        (job_file({})[:-9].encode(), "job export"),
        (job_file({}, version=2, novelty=1).encode(), "has version 2"),
        (job_file({}).encode("utf-16"), "save it as UTF-8"),
        (job_file({}).replace("early", "j").encode(), "comes twice"),
        (job_file(None).encode(), 'no "settings"'),
    ):
        (tmp_path / "file").write_bytes(content)
        assert words in cli("job", "import", tmp_path / "file", status=1)
    (tmp_path / "file").write_text(job_file({}))
    assert "file of one job" in cli("job", "import", tmp_path / "file", "--as", "x", status=1)
    assert "JOB or --all" in cli("job", "export", status=2)
    assert client.list_jobs() == []
    client.set_dump("resnet")
    assert 'did you mean "resnet"' in cli("job", "export", "resnt", status=1)
