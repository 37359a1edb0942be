"""docs/operations.md does what it says."""

import os
import re
import subprocess

from tests.support.processes import BIN, ROOT

PAGE = (ROOT / "docs/operations.md").read_text()


def test_its_commands_lock_a_daemon_down(start_daemon, tmp_path):
    def shell(commands, **env):
        env = os.environ | env | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        return subprocess.check_output(["sh", "-ec", commands], cwd=tmp_path, env=env, text=True)

    make, check = re.findall(r"```sh\n(.*?)```", PAGE, re.S)
    shell(make)
    files = {"tls_cert": "cert.pem", "tls_key": "key.pem", "tokens_file": "tokens"}
    daemon = start_daemon(*(f"--{flag}={tmp_path / name}" for flag, name in files.items()))
    assert "operator, as first-operator" in shell(check, HEADRACE_ADDRESS=daemon.address)


def test_it_says_what_to_do_for_each_alert():
    alerts = re.findall(r"alert: (\w+)", (ROOT / "deploy/prometheus/alerts.yml").read_text())
    assert sorted(re.findall(r"^\| `(Headrace\w+)`", PAGE, re.M)) == sorted(alerts)
