"""A daemon without tokens serves its own user, root and its group, and nobody else."""

import contextlib
import ctypes
import grp
import os
import pwd
import shutil
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import grpc
import numpy as np
import pytest

import headrace
from tests.support.batches import fill
from tests.support.processes import BIN, ROOT, Daemon, eventually
from tests.support.proxy import Proxy
from tests.support.web import Web

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")

OTHER = pwd.getpwnam("daemon")
STRANGER = 54321  # It has no name, and is in no group, as a container's user may be.


@pytest.fixture(scope="module")
def public():
    """A folder that all can reach, with the programs."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(headrace.__file__).parent
        for part in ("bin", "lib"):
            shutil.copytree(package / part, Path(folder, part))
        os.chmod(folder, 0o1777)
        yield Path(folder)


@pytest.fixture
def start(public):
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            state = Path(tempfile.mkdtemp(dir=public))
            daemon = Daemon(state, *flags, **options)
            stack.callback(daemon.stop)
            return daemon

        yield start


def command_as(user, public, address, *words, groups=()):
    command = [public / "bin/headrace", "--address", address, *words]
    who = {"user": user, "group": STRANGER, "extra_groups": groups, "env": {}}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, **who, **pipes)


def run_as(*arguments, **options):
    process = command_as(*arguments, **options)
    return process.communicate(timeout=30)[0], process.returncode


def connect_as(user, host, port):
    """A socket is its creator's. Unlike os.seteuid, this leaves the other threads alone."""
    libc = ctypes.CDLL(None)
    libc.setfsuid(user)
    try:
        return socket.create_connection((host, port), timeout=20)
    finally:
        libc.setfsuid(0)


def get_as(user, host, port, path):
    with connect_as(user, host, port) as connection:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        answer = connection.makefile().read()
    return int(answer.split()[1]), answer


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_another_user_is_refused_and_told_how_to_be_let_in(start, public, host):
    try:
        socket.create_server(
            (host.strip("[]"), 0), family=socket.AF_INET6 if "[" in host else socket.AF_INET
        ).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    daemon = start(f"--http_listen={host}:0", address=f"{host}:0")
    client = headrace.connect(daemon.address)
    client.create_channel("c")
    fill(client, "c", [1])
    for words in (["status"], ["channel", "delete", "c"], ["dump", "set", "net"]):
        output, status = run_as(STRANGER, public, daemon.address, *words)
        assert status == 1
        assert f"the caller is user {STRANGER}" in output
        assert "--group" in output

    place = host.strip("[]"), Web(daemon).port
    for path in ("/", "/api/v1/channels"):
        status, answer = get_as(STRANGER, *place, path)
        assert (status, "--local_users=all" in answer) == (403, True)
        assert get_as(0, *place, path)[0] == 200
    assert [get_as(STRANGER, *place, path)[0] for path in ("/healthz", "/metrics")] == [200, 200]
    assert client.get_channel("c")["depth"] == 1


def test_serve_is_private_too(public):
    with headrace.serve() as client:
        assert "To be let in" in run_as(STRANGER, public, client.address, "status")[0]
    with headrace.serve(local_users="all") as client:
        assert run_as(STRANGER, public, client.address, "status")[1] == 0


def test_the_owner_root_and_the_group_need_nothing(start, public):
    owner = ["setpriv", f"--reuid={STRANGER}", f"--regid={OTHER.pw_gid}", "--clear-groups"]
    state = Path(tempfile.mkdtemp(dir=public))
    os.chown(state, STRANGER, OTHER.pw_gid)
    flags = [f"--state_dir={state}", f"--group={grp.getgrgid(OTHER.pw_gid).gr_name}"]
    # The shell swaps the program for the copy that the owner can reach.
    prefix = [*owner, "sh", "-c", f'shift; exec {public}/bin/headraced "$@"', "sh"]
    daemon = start(*flags, "--http_listen=127.0.0.1:0", prefix=prefix)
    port = Web(daemon).port
    statuses = {
        user: get_as(user, "127.0.0.1", port, "/api/v1/status")[0]
        for user in (STRANGER, 0, OTHER.pw_uid, STRANGER + 1)
    }
    assert statuses == {STRANGER: 200, 0: 200, OTHER.pw_uid: 200, STRANGER + 1: 403}
    assert run_as(STRANGER, public, daemon.address, "status")[1] == 0


def test_a_directory_of_users_that_hangs_holds_up_only_those_who_need_it(start, public, stubs):
    hang, library = public / "hang", ROOT / "bazel-bin/tests/support/cluster_host.so"
    hang.touch()
    flags = [f"--group={OTHER.pw_gid}", "--data_threads=1", "--http_listen=127.0.0.1:0"]
    daemon = start(*flags, prefix=["env", f"LD_PRELOAD={library}", f"SLOW_DIRECTORY={hang}"])
    client = headrace.connect(daemon.address, connections=0)
    client.create_channel("c")
    pb = stubs("channel")
    with (
        Proxy(daemon.address, connect=lambda place: connect_as(OTHER.pw_uid, *place)) as members,
        grpc.insecure_channel(members.address) as connection,
    ):
        first = pb.PopRequest(attach={"channel": "c"}).SerializeToString()
        pop = connection.stream_stream("/headrace.v1.ChannelService/Pop")
        with pytest.raises(grpc.RpcError, match="directory of users has not said"):
            next(pop(iter([first]), timeout=60))
        fill(client, "c", range(3), transport="grpc")
        assert get_as(OTHER.pw_uid, "127.0.0.1", Web(daemon).port, "/api/v1/status")[0] == 503

        call = pop(iter([first]), timeout=60)
        assert client.get_channel("c")["depth"] == 3
        hang.unlink()
        assert pb.PopResponse.FromString(next(call)).channel.name == "c"


def test_whoever_can_reach_the_socket_is_served_also_after_a_restart(start, public):
    daemon = start("--group=7411")
    client = headrace.connect(daemon.address)
    client.create_channel("c", durable=True)
    assert run_as(STRANGER, public, daemon.address, "status")[1] == 1
    out = public / "popped"
    words = ["channel", "pop", "c", "--out", out, "--transport", "grpc"]
    popping = command_as(STRANGER, public, daemon.address, *words, groups=[7411])
    eventually(lambda: client.get_channel("c")["groups"][0]["consumers"])
    daemon.restart()
    fill(client, "c", [5])
    output = popping.communicate(timeout=30)[0]
    assert popping.returncode == 0, output
    assert [np.load(file).tolist() for file in out.rglob("x.npy")] == [[5]]


@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_a_dump_folder_that_is_open_to_all_gets_a_warning(start_daemon, tmp_path, mode):
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps").chmod(mode)
    daemon = start_daemon(f"--dump_dir={tmp_path / 'dumps'}")
    assert ("dumps is open to all users" in daemon.log.read_text()) == (mode == 0o755)


def test_the_group_gets_the_socket_and_no_file(start, public):
    dumps = public / "dumps"
    daemon = start("--group=7411", f"--dump_dir={dumps}")
    client = headrace.connect(daemon.address)
    client.set_dump("net", data="full")
    with client.job("net") as job:
        job.dump("weights", np.ones(8))
    # As an earlier release left them.
    (daemon.state_dir / "sockets/headraced.lock").unlink()
    subprocess.run(["chmod", "-R", "go+rX", daemon.state_dir], check=True)
    daemon.restart()
    fetched = public / "fetched"
    fetch = [
        BIN / "headrace",
        "--address",
        daemon.address,
        "dump",
        "fetch",
        "net",
        "--out",
        fetched,
    ]
    subprocess.run(fetch, check=True, capture_output=True)

    files = [*dumps.rglob("*.npy"), *fetched.rglob("*.npy"), *daemon.state_dir.rglob("*")]
    files = [file for file in files if stat.S_ISREG(file.stat().st_mode)]
    assert len(files) > 4
    who = {"user": STRANGER, "group": 7411, "extra_groups": []}
    read = subprocess.run(["cat", *files], capture_output=True, **who)
    assert (read.stdout, read.stderr.count(b"Permission denied")) == (b"", len(files))
