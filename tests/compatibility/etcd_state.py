"""Records what a fleet stores, in etcd and in a daemon's copies.

Usage: python -m tests.compatibility.etcd_state VERSION
"""

import base64
import contextlib
import json
import signal
import sqlite3
import sys
import tempfile
from pathlib import Path

import headrace
from tests.support.etcd import Etcd
from tests.support.processes import Daemon, eventually

STATES = Path(__file__).parent / "etcd_states"


def keys_in(etcd):
    """Each key with its value in base64."""
    listed = json.loads(etcd.ctl("get", "--prefix", "headrace/", "-w", "json"))["kvs"]
    return {base64.b64decode(each["key"]).decode(): each["value"] for each in listed}


def record(target, scratch):
    with Etcd(scratch / "etcd") as etcd:
        daemon = Daemon(scratch / "state", f"--settings_store={etcd.url}")
        client = headrace.connect(daemon.address)
        client.set_pass("resnet", "MulAddFusion", False, author="ops")
        client.set_dump("resnet", layers=["conv1"], author="ops")
        with client.job("resnet", run="first"):
            eventually(lambda: client.list_daemons()[0]["rank_count"] == 1)
            daemon.stop(signal.SIGTERM)
        target.mkdir(parents=True)
        (target / "keys.json").write_text(json.dumps(keys_in(etcd), indent=2) + "\n")
    for copy in daemon.state_dir.glob("etcd-*.db"):
        with contextlib.closing(sqlite3.connect(copy)) as database:
            database.execute("VACUUM INTO ?", [str(target / copy.name)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(STATES / sys.argv[1], Path(folder))
