"""Several daemons on one etcd answer as one."""

import json
import signal
import subprocess

import numpy as np
import pytest

import headrace
from tests.support.batches import fill
from tests.support.processes import BIN, eventually
from tests.support.proxy import Proxy
from tests.support.web import Web

TRAINER = """
    rank, pause = ARGS
    os.environ["WORLD_SIZE"] = "2"
    with client.job("j", rank=rank) as job:
        say(job.run)
        while True:
            time.sleep(pause)
            job.dump("x", np.full(3, rank))
            job.step()
"""


@pytest.fixture
def daemons(start_daemon, etcd):
    started = [start_daemon(f"--settings_store={etcd.url}") for _ in range(3)]
    for daemon in started:
        await_registered(headrace.connect(daemon.address), 3)
    return started


@pytest.fixture
def clients(daemons):
    return [headrace.connect(daemon.address) for daemon in daemons]


@pytest.fixture
def daemon(daemons):
    """The one that commands go to. It has no rank."""
    return daemons[2]


@pytest.fixture
def ranks(clients, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    jobs = [clients[rank].job("j", rank=rank) for rank in (0, 1)]
    await_ranks(clients[2], 2)
    yield jobs
    for job in jobs:
        job.close()


def await_ranks(client, count):
    eventually(
        lambda: {job["name"]: job["attached_count"] for job in client.list_jobs()}.get("j") == count
    )


def await_registered(client, count):
    eventually(
        lambda: sum(each["registered"] for each in client.list_daemons()) == count, seconds=60
    )


def step(jobs):
    for rank, job in enumerate(jobs):
        job.dump("x", np.full(3, rank))
        job.step()


def test_the_fleet_lists_its_daemons_and_shows_those_that_do_not_answer(
    daemons, clients, ranks, cli
):
    def states():
        listed = json.loads(cli("status", "--fleet", "--json"))["daemons"]
        return {
            each["address"]: (each["answers"], each["registered"], each["jobs"]) for each in listed
        }

    first, second, third = (daemon.address for daemon in daemons)
    assert states() == {
        first: (True, True, ["j"]),
        second: (True, True, ["j"]),
        third: (True, True, []),
    }
    daemons[1].process.send_signal(signal.SIGSTOP)
    assert f"{second}: no answer within 3 s" in cli("status", "--fleet")
    # Its lease ends, but it is still missed for its rank.
    eventually(lambda: states()[second] == (False, False, ["j"]), seconds=60)
    daemons[1].process.send_signal(signal.SIGCONT)
    eventually(lambda: states()[second] == (True, True, ["j"]))

    ranks[0].close()
    await_ranks(clients[2], 1)
    assert daemons[0].stop(signal.SIGTERM) == 0
    eventually(lambda: first not in states())


def test_a_daemon_alone_says_that_it_is_in_no_fleet(start_daemon):
    with pytest.raises(headrace.HeadraceError, match="in no fleet"):
        headrace.connect(start_daemon().address).list_daemons()


def test_ranks_on_all_daemons_share_a_run_and_a_restart_gets_another(
    clients, monkeypatch, background
):
    monkeypatch.setenv("WORLD_SIZE", "6")
    runs = []
    for attempt in range(3):
        # Each restart moves the ranks to other hosts.
        starts = [
            background(clients[(rank + attempt) % 3].job, "j", rank=rank) for rank in range(6)
        ]
        jobs = [start.result() for start in starts]
        (run,) = {job.run for job in jobs}
        runs.append(run)
        for client in clients:
            await_ranks(client, 6)
        described = clients[0].get_job("j")
        assert [(each["rank"], each["run"]) for each in described["ranks"]] == [
            (r, run) for r in range(6)
        ]
        for job in jobs:
            job.close()
        for client in clients:
            await_ranks(client, 0)
    assert len(set(runs)) == 3


def test_dumps_of_all_ranks_are_set_awaited_fetched_and_deleted_at_any_daemon(
    daemons, script, cli, clients, tmp_path
):
    runs = {script(TRAINER, rank, 0.02, address=daemons[rank].address).hear() for rank in (0, 1)}
    await_ranks(clients[2], 2)
    cli("dump", "set", "j", "--next", 2, "--data", "full", "--wait")

    def status():
        return json.loads(cli("dump", "status", "j", "--json"))

    assert [rank["up_to_date"] for rank in status()["ranks"]] == [True, True]
    eventually(lambda: [int(rank["dump"]["written_count"]) for rank in status()["ranks"]] == [2, 2])
    assert status()["state"] == "DUMP_STATE_WRITTEN"
    assert [rank["daemon"] for rank in status()["ranks"]] == [each.address for each in daemons[:2]]
    eventually(lambda: clients[2].list_jobs()[0]["dump_state"] == "DUMP_STATE_WRITTEN")

    cli("dump", "fetch", "j", "--out", tmp_path / "out")
    (run,) = runs
    first, last = status()["rule"]["steps"].split("-")
    for rank in (0, 1):
        files = sorted((tmp_path / "out" / run / f"rank_{rank}").rglob("*.npy"))
        assert {file.parent.name for file in files} == {first, last}
        assert [np.load(file).tolist() for file in files] == [[rank] * 3] * 2
    assert "differ" in cli("dump", "compare", "j:0", "j:1", "--check", status=1)
    assert "no dumped run" in cli("dump", "list", "j", "--run", "other", status=1)
    assert "Deleted 4 step folders" in cli("dump", "delete", "j", "--run", run)
    assert clients[0].list_dumps("j") == []


def test_a_dead_daemon_is_named_wherever_its_ranks_are_missing(
    daemons, clients, ranks, cli, tmp_path
):
    clients[2].set_dump("j", data="full")
    eventually(
        lambda: step(ranks) or len({each["rank"] for each in clients[2].list_dumps("j")}) == 2
    )
    daemons[1].stop()
    named = f"the daemon at {daemons[1].address} does not answer"
    assert named in cli("dump", "status", "j")
    assert named in cli("job", "show", "j")
    assert named in cli("propose", "--job", "j")
    assert named in cli("dump", "compare", "j:0", "j:1", status=1)
    assert named in cli("dump", "fetch", "j", "--out", tmp_path / "out", status=1)
    assert [each.name for each in (tmp_path / "out").glob("*/*")] == ["rank_0"]
    assert named in cli("dump", "off", "j", "--wait", status=1)
    assert named in cli("dump", "delete", "j", status=1)

    daemons[1].start()
    eventually(
        lambda: [each["attached"] for each in clients[2].get_job("j")["ranks"]] == [True] * 2
    )
    assert named not in cli("dump", "status", "j")


def test_a_host_that_has_been_replaced_is_no_longer_missed(daemons, clients, ranks):
    daemons[1].stop()
    ranks[0].close()
    again = [clients[host].job("j", rank=rank) for rank, host in enumerate((0, 2))]
    assert again[0].run == again[1].run != ranks[1].run
    eventually(lambda: not clients[0].get_job("j")["silent_daemons"], seconds=60)
    assert [each["run"] for each in clients[0].get_job("j")["ranks"]] == [again[0].run] * 2


def test_a_straggler_on_another_daemon_is_named(daemons, clients, script):
    for rank, pause in enumerate((0.01, 0.06)):
        script(TRAINER, rank, pause, address=daemons[rank].address).hear()
    await_ranks(clients[0], 2)

    def stragglers():
        report = clients[0].propose(job="j")
        return [each for each in report["proposals"] if each["id"] == "straggler.slow_rank"]

    (found,) = eventually(stragglers, seconds=60)
    assert found["ranks"] == [1]
    assert daemons[1].address in found["evidence"]


def test_each_daemons_channel_of_one_name_is_fetched_apart(clients, tmp_path):
    clients[2].set_dump("j", channels=["c"], data="full")
    for number, client in enumerate(clients[:2]):
        eventually(client.list_jobs)
        client.create_channel("c")
        fill(client, "c", [number + 10])
    eventually(lambda: len(clients[2].list_dumps("j")) == 2)
    clients[2].fetch_dumps("j", tmp_path / "out")
    assert {int(np.load(file).flat[0]) for file in (tmp_path / "out").rglob("*.npy")} >= {10, 11}


def test_deleting_a_job_clears_it_at_every_daemon(clients, ranks):
    clients[2].set_dump("j")
    eventually(
        lambda: step(ranks) or len({each["rank"] for each in clients[2].list_dumps("j")}) == 2
    )
    for job in ranks:
        job.close()
    await_ranks(clients[2], 0)
    clients[2].delete_job("j")
    eventually(lambda: not any(client.list_jobs() for client in clients))
    with clients[0].job("j"):
        await_ranks(clients[2], 1)
        assert {each["rank"] for each in clients[2].list_dumps("j")} == {0, 1}


def test_a_request_cannot_send_a_daemon_to_another_address(clients, start_daemon):
    outsider = start_daemon()
    with pytest.raises(headrace.NotFound, match="there is no daemon"):
        clients[0]._call("GetJob", job="default", daemon=outsider.address)


def test_daemons_call_each_other_with_tls_and_the_callers_token(
    start_daemon, etcd, secrets, tmp_path
):
    flags = [*secrets.flags, f"--settings_store={etcd.url}", f"--tls_client_ca={secrets.ca}"]
    lacking = [
        BIN / "headraced",
        *flags,
        f"--state_dir={tmp_path}/s",
        "--listen=127.0.0.1:0",
        "--http_listen=",
    ]
    assert (
        "--fleet_ca" in subprocess.run(lacking, capture_output=True, text=True, timeout=60).stderr
    )

    first = start_daemon(*flags, f"--fleet_ca={secrets.ca}")
    newer = secrets.add("newer", "reader")
    second = start_daemon(*flags, f"--fleet_ca={secrets.ca}")
    tls = {"ca": secrets.ca, "cert": secrets.client_cert, "key": secrets.client_key}
    with headrace.connect(first.address, token=secrets.token("job"), **tls).job("j"):
        reader = headrace.connect(second.address, token=secrets.token("reader"), **tls)
        await_ranks(reader, 1)
        assert [rank["daemon"] for rank in reader.get_job("j")["ranks"]] == [first.address]
        (silent,) = headrace.connect(second.address, token=newer, **tls).get_job("j")[
            "silent_daemons"
        ]
        assert "does not know the token" in silent["cause"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_ranks_are_missed_from_their_daemons_stop_until_they_are_back(
    daemons, clients, script, how
):
    trainers = [script(TRAINER, rank, 0.02, address=daemons[rank].address) for rank in (0, 1)]
    await_ranks(clients[2], 2)
    trainers[1].signal(signal.SIGSTOP)
    daemons[1].stop(how)
    assert [each["address"] for each in clients[2].dump_status("j")["silent_daemons"]] == [
        daemons[1].address
    ]
    daemons[1].start()
    for client in clients[1:]:
        (silent,) = client.dump_status("j")["silent_daemons"]
        assert "not back yet" in silent["cause"]
    trainers[1].signal(signal.SIGCONT)
    clients[2].set_dump("j")
    assert [rank["attached"] for rank in clients[2].wait_for_ranks("j")["ranks"]] == [True, True]


def test_a_rank_that_has_moved_within_its_run_counts_once(daemons, clients, tmp_path):
    clients[2].set_dump("j", data="full")
    eventually(lambda: all(client.list_jobs() for client in clients))
    for host, first_step in ((1, 0), (0, 5)):
        with clients[host].job("j", rank=1, run="r", step=first_step) as job:
            step([job])
            await_ranks(clients[2], 1)
            assert [each["daemon"] for each in clients[2].get_job("j")["ranks"]] == [
                daemons[host].address
            ]
            assert len(clients[2].propose(job="j")["ranks"]) == 1
        await_ranks(clients[2], 0)
    clients[2].fetch_dumps("j", tmp_path / "out")
    (model,) = (tmp_path / "out/r/rank_1").iterdir()
    assert {each.name for each in (model / "0").iterdir()} == {"0", "5"}


def test_a_resumed_run_is_the_latest_and_its_dead_host_is_missed_until_replaced(daemons, clients):
    def start(run, *hosts):
        jobs = [clients[host].job("j", rank=rank, run=run) for rank, host in enumerate(hosts)]
        await_ranks(clients[2], len(hosts))
        return jobs

    for run, hosts in (("a", (0, 1)), ("b", (2,))):
        for job in start(run, *hosts):
            job.close()
        await_ranks(clients[2], 0)
    resumed = start("a", 0, 1)
    assert clients[2].list_jobs()[0]["run"] == "a"
    daemons[1].stop(signal.SIGTERM)
    await_registered(clients[2], 2)
    assert len(clients[2].get_job("j")["silent_daemons"]) == 1

    resumed[0].close()
    await_ranks(clients[2], 1)
    replaced = [clients[host].job("j", rank=rank, run="a") for rank, host in enumerate((0, 2))]
    eventually(lambda: not clients[0].get_job("j")["silent_daemons"])
    for job in replaced:
        job.close()
    await_ranks(clients[0], 0)
    assert not clients[0].get_job("j")["silent_daemons"]


def test_a_daemon_that_is_cut_off_from_etcd_is_asked_and_is_not_believed(
    start_daemon, etcd, monkeypatch
):
    monkeypatch.setenv("WORLD_SIZE", "2")
    near = headrace.connect(start_daemon(f"--settings_store={etcd.url}").address)
    for _ in range(2):
        near.set_dump("j", layers=["old"])
    with Proxy(etcd.address) as link:
        far = headrace.connect(start_daemon(f"--settings_store=etcd://{link.address}").address)
        with near.job("j", rank=0, run="first"), far.job("j", rank=1, run="first"):
            await_ranks(near, 2)
        await_ranks(near, 0)
    await_registered(near, 1)

    with near.job("j", rank=0, run="second") as first, far.job("j", rank=1, run="second") as second:
        eventually(lambda: len(near.get_job("j")["ranks"]) == 2)
        # Revisions count from 1 again, and come to the number that the far daemon has.
        near.delete_job("j")
        for _ in range(2):
            near.set_dump("j", layers=["new"])
        eventually(lambda: step([first, second]) or near.dump_status("j")["ranks"][0]["up_to_date"])
        with pytest.raises(headrace.TimeoutError, match=f"rank 1 .*at {far.address}"):
            near.wait_for_ranks("j", timeout=0.5)


def test_a_dead_hosts_rank_does_not_keep_its_run_open(daemons, clients, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with clients[1].job("j", rank=0) as stranded:
        await_ranks(clients[0], 1)
        daemons[1].stop(signal.SIGTERM)
        for client in (clients[0], clients[2]):
            await_registered(client, 2)
        with clients[0].job("j", rank=1) as second:
            eventually(lambda: clients[2].list_jobs()[0]["run"] == second.run)
            with clients[2].job("j", rank=0) as first:
                assert first.run == second.run != stranded.run


def test_proposals_say_when_they_leave_out_another_run(clients):
    with clients[0].job("j", rank=0, run="a"), clients[1].job("j", rank=1, run="b"):
        await_ranks(clients[2], 2)
        report = clients[2].propose(job="j")
    assert len(report["ranks"]) == 1
    assert "are left out (1)" in report["warnings"][0]


def test_a_rollback_asks_other_daemons_only_for_a_rule_of_the_coming_steps(start_daemon, etcd):
    store = f"--settings_store={etcd.url}"
    asked, other = start_daemon(store), start_daemon(store, "--http_listen=127.0.0.1:0")
    client = headrace.connect(asked.address)

    def surveys():
        series = 'headrace_rpc_calls_total{code="OK",method="SurveyRanks"}'
        return Web(other).metrics().get(series, 0)

    await_registered(client, 2)
    with headrace.connect(other.address).job("j", step=50):
        await_ranks(client, 1)
        client.set_dump("j", steps="7")
        client.dump_off("j")
        assert client.rollback_job("j")["settings"]["dump"]["enabled"]
        assert surveys() == 0
        coming = client.set_dump("j", next=1)
        client.dump_off("j")
        # The rank stands still, so its coming steps are the same.
        assert client.rollback_job("j")["settings"]["dump"]["steps"] == coming["rule"]["steps"]
        eventually(lambda: surveys() == 2)
