import importlib
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace
from tests.support.etcd import Etcd
from tests.support.launches import Launches
from tests.support.processes import BIN, ROOT, Daemon, Script
from tests.support.secured import Secrets

os.environ["PATH"] = f"{ROOT}/.tools/test/bin:{os.environ['PATH']}"

# These are read at an import, whichever test does that first.
os.environ |= {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only, on Linux too.
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_memory_monitor_refresh_ms": "0",
}

# nohup and a shell's & ignore these, which the programs under test would inherit. A handler is not.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture
def start_daemon(tmp_path):
    daemons = []

    def start(*flags, **options):
        daemons.append(Daemon(tmp_path / f"state{len(daemons)}", *flags, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        crashed = daemon.process.poll() not in (None, 0, -9)
        daemon.stop()
        assert not crashed, daemon.log.read_text()


@pytest.fixture
def launches(tmp_path):
    with Launches(tmp_path) as started:
        yield started
    if started.log.exists():
        print(started.log.read_text())


@pytest.fixture
def secrets(tmp_path):
    return Secrets(tmp_path / "secrets")


@pytest.fixture
def etcd(tmp_path):
    with Etcd(tmp_path / "etcd") as cluster:
        yield cluster


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def client(daemon):
    with headrace.connect(daemon.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    """A client of one daemon for all of a module's profiles."""
    daemon = Daemon(tmp_path_factory.mktemp("daemon") / "state")
    with headrace.connect(daemon.address) as connected:
        yield connected
    daemon.stop()


@pytest.fixture
def daemons(start_daemon):
    return [start_daemon(), start_daemon()]


@pytest.fixture
def hosts(daemons):
    with headrace.connect_all([daemon.address for daemon in daemons]) as connected:
        yield connected


@pytest.fixture(params=["grpc", "shm"])
def transport(request):
    return request.param


@pytest.fixture
def background(client):
    """Runs a function in a thread, and returns its future."""
    with ThreadPoolExecutor(80) as pool:
        yield pool.submit
        client.close()


@pytest.fixture
def script(request, tmp_path):
    scripts = []
    names = (tmp_path / f"script{i}.py" for i in itertools.count())

    def start(code, *args, address=None, **options):
        address = address or request.getfixturevalue("daemon").address
        scripts.append(Script(next(names), address, code, *args, **options))
        return scripts[-1]

    yield start
    for each in scripts:
        each.kill()


@pytest.fixture
def cli(daemon):
    def run(*args, status=0):
        command = [BIN / "headrace", *map(str, args), "--address", daemon.address]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout if status == 0 else result.stderr

    return run


@pytest.fixture(scope="session")
def stubs_folder(tmp_path_factory):
    """Stock stubs, generated as any user would."""
    folder = tmp_path_factory.mktemp("stubs")
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    protos = (ROOT / "proto").rglob("*.proto")
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/proto", *outputs, *protos]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture
def stubs(stubs_folder, monkeypatch):
    """Imports the stock messages of one .proto file, such as "channel"."""
    monkeypatch.setattr(headrace, "__path__", [*headrace.__path__, str(stubs_folder / "headrace")])
    return lambda name: importlib.import_module(f"headrace.v1.{name}_pb2")
