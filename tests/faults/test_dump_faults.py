"""Whatever stops a dump, the reason is stated and PyTorch trains on."""

import random

import grpc
import numpy as np
import pytest
import torch

import headrace
from tests.support.processes import eventually, in_namespaces


class Training:
    """Each step has 2 MiB of outputs."""

    def __init__(self, job):
        torch.manual_seed(0)
        self.job = job
        self.model = torch.nn.Sequential(
            torch.nn.Linear(16, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1)
        )
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)
        self.batch = torch.randn(256, 16)
        self.losses = []
        headrace.torch.attach(job, self.model, name="net")

    def step(self):
        self.optimizer.zero_grad()
        loss = (self.model(self.batch) - 1).square().mean()
        loss.backward()
        self.optimizer.step()
        self.losses.append(loss.item())
        self.job.step()
        return self.job.status()["dump"]

    def until(self, state):
        eventually(lambda: self.step()["state"] == f"DUMP_STATE_{state}")
        detail = self.step()["detail"]
        assert self.losses[-1] < self.losses[0]
        return detail


def whole_files(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".part"]
    for path in files:
        if path.suffix == ".npy":
            np.load(path)
        elif path.suffix == ".csv":
            assert path.read_text().endswith("\n")
    return files


def test_a_budget_bounds_all_ranks_together_also_across_a_kill(daemon, client, cli, caplog):
    cli("dump", "set", "j", "--data", "full", "--budget", "10MB")
    with client.job("j", rank=0) as first, client.job("j", rank=1) as second:
        trainings = [Training(first), Training(second)]
        for training in trainings:
            training.step()
            training.job.flush()
        daemon.restart()
        for training in trainings:
            assert "of its budget of 9.5 MiB" in training.until("OVER_BUDGET")
        assert cli("dump", "status", "j").count("over budget") == 2
    files = whole_files(daemon.state_dir / "dumps")
    assert 10e6 - 2**20 - 50 * 4096 < sum(path.stat().st_size for path in files) <= 10e6
    assert "the dump has stopped" in caplog.text


@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        ("-o ro", "Read-only file system"),
        ("-o size=5m", "is full"),
        ("-o nr_inodes=12", "No space left"),
    ],
)
def test_a_disk_that_takes_no_more_fails_the_rule(start_daemon, tmp_path, mount, cause):
    disk = tmp_path / "disk"
    disk.mkdir()
    daemon = start_daemon(
        f"--dump_dir={disk}", prefix=in_namespaces(f"mount -t tmpfs {mount} tmpfs {disk}")
    )
    with headrace.connect(daemon.address) as client, client.job("j") as job:
        client.set_dump("j", data="full")
        assert cause in Training(job).until("FAILED")
        job.flush()
        dump = client.dump_status("j")["ranks"][0]["dump"]
        assert cause in dump["detail"] and dump["dropped_count"] > 0
        seen = tmp_path.joinpath(f"/proc/{daemon.process.pid}/root{disk}")
        assert sum(path.suffix == ".npy" for path in whole_files(seen)) == dump["written_count"]
        assert not list(seen.rglob("*.part"))


def test_a_folder_that_cannot_be_made_fails_the_rule_until_it_is_switched_on_again(daemon, client):
    (daemon.state_dir / "dumps").write_text("a file")
    client.set_dump("j")
    with client.job("j") as job:
        training = Training(job)
        assert "cannot create the folder" in training.until("FAILED")
        (daemon.state_dir / "dumps").unlink()
        client.dump_on("j")
        training.until("WRITTEN")


def test_a_killed_daemon_leaves_whole_files_and_the_dump_resumes(daemon, client, caplog):
    client.set_dump("j", data="full")
    with client.job("j") as job:
        training = Training(job)
        training.until("WRITTEN")
        daemon.stop()
        assert f"the daemon at {daemon.address} is away" in training.until("FAILED")
        dropped = training.step()["dropped_count"]
        assert training.step()["dropped_count"] > dropped > 0 and "is away" in caplog.text
        before = len(whole_files(daemon.state_dir / "dumps"))
        daemon.start()
        eventually(
            lambda: training.step() and len(whole_files(daemon.state_dir / "dumps")) > before + 5
        )
        assert client.dump_status("j")["ranks"][0]["dump"]["dropped_count"] > dropped
    assert len({dump["run"] for dump in client.list_dumps("j")}) == 1


@pytest.fixture
def pb(stubs):
    return stubs("dump")


def test_a_stock_client_uploads_and_bad_uploads_are_refused(daemon, client, pb):
    rule_id = client.set_dump("j", data="full")["rule"]["id"]
    client.job("j").close()  # The daemon takes tensors only for a rule that it has handed out.

    def request(data=b"\1\2\3\4", run="r", number=0, **spec):
        spec = {"dtype": "DTYPE_UINT8", "shape": [4], "size_bytes": 4} | spec
        record = {"place": {"op": "x", "role": "TENSOR_ROLE_OUTPUT"}, "spec": spec}
        item = {"record": record, "has_data": True, "operator_number": number}
        attach = {"job": "j", "run": run}
        return pb.UploadDumpsRequest(
            attach=attach, rule_id=rule_id, items=[item], data=data
        ).SerializeToString()

    with grpc.insecure_channel(daemon.address) as channel:
        call = channel.stream_stream(
            "/headrace.v1.DumpService/UploadDumps", None, pb.UploadDumpsResponse.FromString
        )

        def send(*messages):
            try:
                return [
                    r.written
                    for response in call(iter(messages), timeout=30)
                    for r in response.results
                ]
            except grpc.RpcError as error:
                return error.details()

        assert send(request(), request()) == [True, True]
        assert send(request(b"\1")) == []
        assert "may begin no other" in send(request(b"\1"), request())
        assert "more data" in send(request(b"12345"))
        assert "not a valid run name" in send(request(run="../r"))
        assert "no operator 1" in send(request(number=1))
        assert "unknown role or type" in send(request(dtype=99))
        assert isinstance(send(request(shape=[-4])), str)
        dumps = daemon.state_dir / "dumps"
        assert not list(dumps.rglob("*.part"))
        assert {np.load(path).tobytes() for path in dumps.rglob("*.npy")} == {b"\1\2\3\4", b"1234"}

        chance = random.Random(5)
        for _ in range(300):
            message = bytearray(request())
            message[chance.randrange(len(message))] = chance.randrange(256)
            send(bytes(message))
        wide = request(
            bytes(8), dtype="DTYPE_STRING", shape=[1], size_bytes=8, string_width=2**32 - 1
        )
        assert send(wide) == [False]

        read = channel.unary_unary(
            "/headrace.v1.DumpService/ReadDumpFile", pb.ReadDumpFileRequest.SerializeToString
        )
        folder = "j/r/rank_0/single_ops/0/0"
        assert read(pb.ReadDumpFileRequest(job="j", folder=folder, name="statistic.csv"))
        for job, place, name in [
            ("other", folder, "statistic.csv"),
            ("j", folder, "../../../../../../../settings.db"),
            ("j", f"../dumps/{folder}", "statistic.csv"),
            ("j", f"{dumps}/{folder}", "statistic.csv"),
        ]:
            with pytest.raises(grpc.RpcError):
                read(pb.ReadDumpFileRequest(job=job, folder=place, name=name))
