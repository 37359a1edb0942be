"""What an earlier release left in etcd, and in its copies of that, still opens."""

import base64
import json
import shutil

import pytest

import headrace
from tests.compatibility.etcd_state import STATES, keys_in

VERSIONS = sorted(folder.name for folder in STATES.iterdir())


# None of these calls goes to the recorded daemon's address.
def assert_whole(client):
    (job,) = client.list_jobs()
    assert (job["name"], job["run"], job["attached_count"]) == ("resnet", "first", 1)
    assert int(job["revision"]) == 2
    assert client.get_pass("resnet", "MulAddFusion")["enabled"] is False
    assert client.get_dump("resnet")["rule"]["any_model"]["layers"] == ["conv1"]


@pytest.mark.parametrize("version", VERSIONS)
def test_old_keys_are_read_and_added_to(start_daemon, etcd, version):
    for key, value in json.loads((STATES / version / "keys.json").read_text()).items():
        etcd.put(key, base64.b64decode(value))
    client = headrace.connect(start_daemon(f"--settings_store={etcd.url}").address)
    assert_whole(client)
    client.set_pass("resnet", "MulAddFusion", True, author="later", if_revision=2)
    assert [each["author"] for each in client.job_history("resnet")] == ["later", "ops", "ops"]


@pytest.mark.parametrize("version", VERSIONS)
def test_old_copies_serve_while_etcd_is_away(start_daemon, etcd, tmp_path, version):
    etcd.stop()
    shutil.copytree(STATES / version, tmp_path / "state0")
    assert_whole(headrace.connect(start_daemon(f"--settings_store={etcd.url}").address))


def test_the_format_that_is_written_has_been_recorded(start_daemon, etcd):
    headrace.connect(start_daemon(f"--settings_store={etcd.url}").address).set_dump("j")
    written = base64.b64decode(keys_in(etcd)["headrace/settings/format"]).decode()
    assert written in VERSIONS, "run python -m tests.compatibility.etcd_state VERSION"
