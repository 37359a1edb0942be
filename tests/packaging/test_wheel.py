"""The wheel in dist, installed into a fresh virtual environment."""

import json
import re
import signal
import sysconfig
from pathlib import Path

import pytest

from tests.packaging.installs import (
    VERSION,
    built,
    check_streaming,
    check_versions,
    new_venv,
    run,
    serving,
)

pytestmark = pytest.mark.packaging

# What PEP 600 lets a wheel take from the system, less graphics.
MANYLINUX = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|z))\.so")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = new_venv(tmp_path_factory.mktemp("wheel"))
    run(folder / "bin/pip", "install", "--no-compile", built("*.whl"))
    return folder


@pytest.fixture
def site(venv):
    return next(venv.glob("lib/*/site-packages"))


def test_it_streams_with_nothing_of_its_own_on_path(venv):
    check_streaming(venv)


def test_it_has_the_one_version_and_its_types(venv, site):
    assert re.fullmatch(rf"headrace-{VERSION}-cp\d+-cp\d+-manylinux.*", built("*.whl").name)
    check_versions(venv / "bin")
    assert (site / "headrace/py.typed").exists() and (site / "headrace/_native.pyi").exists()


def test_the_commands_become_the_programs(venv, site, tmp_path):
    with serving(venv / "bin/headraced", f"--state_dir={tmp_path}") as (daemon, address):
        assert Path(f"/proc/{daemon.pid}/exe").resolve() == site / "headrace/bin/headraced"
        daemon.send_signal(signal.SIGHUP)
        status = run(venv / "bin/headrace", "status", "--json", "--address", address)
        assert json.loads(status)["pid"] == daemon.pid
        assert VERSION in run(venv / "bin/headrace", "status", "--address", address)
        daemon.terminate()
        assert daemon.wait(30) == 0


def test_only_manylinux_libraries_come_from_the_system(venv, site, tmp_path):
    programs = [site / "headrace" / name for name in ("_native.so", "bin/headrace")]
    linked = run("ldd", *programs)
    assert "not found" not in linked
    loaded = set(re.findall(r"=> (\S+)", linked))
    with serving(venv / "bin/headraced", f"--state_dir={tmp_path}") as (daemon, address):
        run(venv / "bin/headrace", "channel", "create", "c", "--address", address)
        loaded |= set(re.findall(r"/\S+\.so\S*", Path(f"/proc/{daemon.pid}/maps").read_text()))
    foreign = {Path(path).name for path in loaded if not path.startswith(str(venv))}
    assert "libc.so.6" in foreign and any("headrace.libs/libsqlite3" in path for path in loaded)
    assert [name for name in foreign if not MANYLINUX.match(name)] == []


def test_each_bundled_library_has_its_licence(site):
    [facts] = site.glob("headrace-*.dist-info")
    notices = (facts / "extra_metadata/THIRD_PARTY").read_text()
    bundled = json.loads((facts / "sboms/auditwheel.cdx.json").read_text())["components"]
    packages = {each["name"] for each in bundled} - {"headrace"}
    assert "libcsv3" in packages and "GNU LESSER GENERAL PUBLIC LICENSE" in notices
    assert [name for name in packages if f"===== {name}, " not in notices] == []


@pytest.mark.parametrize("order", ["headrace, grpc, torch", "torch, grpc, headrace"])
def test_it_works_beside_grpcio_and_torch(venv, order):
    # Borrowed from .venv, as they are large. What the fresh environment has comes first.
    before = f"import sys; sys.path.append({sysconfig.get_path('platlib')!r}); import {order}\n"
    after = """
with headrace.serve() as client, grpc.insecure_channel(client.address) as channel:
    assert channel.unary_unary("/headrace.v1.DaemonService/GetStatus")(b"", timeout=30)
    client.create_channel("c")
    with client.producer("c") as producer:
        producer.push({"x": torch.arange(5)})
    with client.consumer("c") as consumer:
        assert [batch.torch()["x"].sum() for batch in consumer] == [10]
"""
    check_streaming(venv, before, after)


def test_it_works_from_any_folder(tmp_path):
    venv = new_venv(tmp_path / "venv")
    target = tmp_path / "else where"
    run(venv / "bin/pip", "install", "--no-compile", "--no-deps", "-t", target, built("*.whl"))
    version = run(target / "bin/headraced", "--version", env={"PYTHONPATH": str(target)})
    assert VERSION in version
