"""A whole job on two hosts, with TLS, tokens and one etcd, fed and run from a third."""

import contextlib
import json
import signal
import subprocess

import numpy as np
import pytest

from tests.support.etcd import Etcd, free_addresses
from tests.support.network import Host, Namespaces
from tests.support.processes import BIN, eventually
from tests.support.secured import Secrets

PRODUCER = """
    hosts = headrace.connect_all(ARGS)
    hosts.create_channel("train", capacity=4)
    say("created")
    with hosts.producer("train", transport="grpc") as producer:
        number = 0
        while not os.path.exists(os.environ["STOP_FILE"]):
            x = np.full((4, 8), number % 7, np.float32)
            producer.push({"x": x, "number": np.array(number)})
            number += 1
    say(number)
"""

TRAINER = """
    import torch, torch.distributed as dist
    import headrace.torch
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(torch.nn.Linear(8, 1)))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    numbers = []
    with client.job("net") as job:
        headrace.torch.attach(job, model.module, name="net")
        for batch in headrace.torch.ChannelDataset(client, "train", job=job):
            optimizer.zero_grad()
            loss = model(batch["x"]).square().mean()
            time.sleep(ARGS[0])
            loss.backward()
            optimizer.step()
            numbers.append(int(batch["number"]))
            job.dump("number", batch["number"])
            job.step()
    say([numbers, model.module[0].weight.tolist()])
    dist.destroy_process_group()
"""


class Site:
    """The three hosts, and etcd beside the first."""

    def __init__(self, stack, folder, namespaces):
        if namespaces:
            network = stack.enter_context(Namespaces(2))
            self.control, self.trainers = network.hub, network.hosts
            self.etcd_address = "10.77.0.9:2379"
        else:
            self.control, *self.trainers = [Host("127.0.0.1", "lo")] * 3
            (self.etcd_address,) = free_addresses(1)
        self._namespaces = namespaces
        self._etcd_ip = self.etcd_address.split(":")[0]
        ips = {"127.0.0.1", self._etcd_ip, *(host.ip for host in self.trainers)}
        self.secrets = Secrets(folder / "secrets", [f"IP:{ip}" for ip in ips])
        self.etcd = Etcd(folder / "etcd", secrets=self.secrets, prefix=self.control.prefix)
        self.etcd.members[0].command.append(
            f"--listen-client-urls=https://{self.etcd.address},https://{self.etcd_address}"
        )
        if namespaces:
            self.reach_etcd(True)
        stack.enter_context(self.etcd)

    def reach_etcd(self, reachable):
        """Either way packets go unanswered, and no connection is closed."""
        if self._namespaces:
            self.control.run(
                f"ip address {'add' if reachable else 'del'} {self._etcd_ip}/32 dev bridge0"
            )
        else:
            self.etcd.members[0].process.send_signal(
                signal.SIGCONT if reachable else signal.SIGSTOP
            )

    def prefix(self, host, role, **env):
        return [
            *host.prefix,
            "env",
            *(f"{k}={v}" for k, v in (self.secrets.env(role) | env).items()),
        ]


@pytest.fixture(params=["namespaces", "loopback"])
def site(request, tmp_path):
    if request.param == "namespaces" and not Namespaces.possible():
        pytest.skip("this machine does not allow network namespaces")
    with contextlib.ExitStack() as stack:
        yield Site(stack, tmp_path, request.param == "namespaces")


def test_two_hosts_train_dump_name_a_straggler_and_outlast_etcd(
    site, start_daemon, script, tmp_path
):
    secrets = site.secrets
    flags = [
        *secrets.flags,
        f"--fleet_ca={secrets.ca}",
        f"--settings_store=etcd://{site.etcd_address}",
        f"--etcd_ca={secrets.ca}",
        f"--etcd_cert={secrets.client_cert}",
        f"--etcd_key={secrets.client_key}",
    ]
    addresses = [
        start_daemon(*flags, prefix=host.prefix, address=f"{host.ip}:0").address
        for host in site.trainers
    ]

    def ops(*args, status=0):
        command = [*site.prefix(site.control, "operator"), BIN / "headrace", "--json", *args]
        result = subprocess.run(
            [*command, "--address", addresses[0]], capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else json.loads(result.stdout)

    def steps():
        return [int(rank["step"]) for rank in ops("job", "show", "net")["job"]["ranks"]]

    stop = tmp_path / "stop"
    prefix = site.prefix(site.control, "job", STOP_FILE=stop)
    producer = script(PRODUCER, *addresses, address=addresses[0], prefix=prefix, connect=False)
    assert producer.hear() == "created"
    world = {"WORLD_SIZE": 2, "LOCAL_RANK": 0, "MASTER_ADDR": site.trainers[0].ip}
    world["MASTER_PORT"] = free_addresses(1)[0].split(":")[1]
    trainers = [
        script(
            TRAINER,
            pause,
            address=addresses[rank],
            prefix=site.prefix(host, "job", RANK=rank, GLOO_SOCKET_IFNAME=host.interface, **world),
        )
        for rank, (host, pause) in enumerate(zip(site.trainers, (0.005, 0.06), strict=True))
    ]
    eventually(lambda: [job["attached_count"] for job in ops("job", "list")["jobs"]] == [2], 120)
    eventually(lambda: min(steps()) > 0, 60)
    assert [each["answers"] for each in ops("status", "--fleet")["daemons"]] == [True, True]

    rule = ops("dump", "set", "net", "--next", "2", "--data", "full", "--wait")["rule"]
    first, last = map(int, rule["steps"].split("-"))
    assert last == first + 1
    eventually(lambda: min(steps()) > last)
    eventually(
        lambda: all(
            rank["dump"]["queued_count"] == "0" for rank in ops("dump", "status", "net")["ranks"]
        )
    )
    (run,) = ops("dump", "fetch", "net", "--out", tmp_path / "dumps")["runs"]
    for rank in (0, 1):
        folder = tmp_path / "dumps" / run / f"rank_{rank}"
        assert {int(file.parent.name) for file in folder.rglob("*Linear*.npy")} == {first, last}
        dumped = {
            int(file.parent.name): int(np.load(file)) for file in folder.rglob("*number*.npy")
        }
        assert dumped == {step: 2 * step + rank for step in (first, last)}

    def stragglers():
        found = ops("propose", "--job", "net")["proposals"]
        return [each for each in found if each["id"] == "straggler.slow_rank"]

    (straggler,) = eventually(stragglers, 60)
    assert straggler["ranks"] == [1]
    assert addresses[1] in straggler["evidence"]

    site.reach_etcd(False)
    assert "etcd" in ops("dump", "off", "net", status=1)
    eventually(lambda: ops("status")["settings_store_fault"], 60)
    before = steps()
    eventually(lambda: min(steps()) > max(before) + 20, 60)
    site.reach_etcd(True)
    eventually(lambda: all(not each["fault"] for each in ops("status", "--fleet")["daemons"]), 60)
    ops("pass", "set", "net", "MulAddFusion", "off", "--wait")

    stop.touch()
    (pushed,) = producer.result()
    ((even, weights),), ((odd, other_weights),) = (trainer.result() for trainer in trainers)
    assert (even, odd) == tuple(list(range(rank, pushed // 2 * 2, 2)) for rank in (0, 1))
    assert weights == other_weights
