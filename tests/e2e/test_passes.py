"""Pass switches over RPC, in a rank, and in torch.compile."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._inductor.utils import run_and_get_code

import headrace
from tests.support.processes import BIN, eventually


def apply_latest(client, job):
    eventually(lambda: job.step() or client.get_job(job.name)["ranks"][0]["up_to_date"])


def test_each_layer_decides_in_its_turn_and_says_so(client, cli):
    def answer():
        got = json.loads(cli("pass", "get", "j", "muladdfusionpass", "--json"))
        return got["enabled"], got["source"].removeprefix("PASS_SOURCE_")

    assert answer() == (True, "CATALOGUE")
    client.import_passes("j", {"opt_module.fe": "3:9"})
    assert answer() == (False, "ALLOW_LIST")
    cli("pass", "set", "default", "37", "ON")
    assert answer() == (True, "DEFAULT_JOB")
    cli("pass", "set", "j", "all", "off", "--section", "graph")
    assert answer() == (False, "ALL")
    cli("pass", "set", "j", "MulAddFusion", "on")
    assert answer() == (True, "JOB")
    cli("pass", "reset", "j", "MulAddFusion")
    assert answer() == (False, "ALL")
    cli("pass", "reset", "j")
    assert answer() == (True, "DEFAULT_JOB")
    cli("job", "rollback", "j")
    assert answer() == (False, "ALL")
    assert "pass set MulAddFusion on" in cli("job", "history", "j")


def test_an_unknown_name_or_value_changes_nothing(client, cli):
    assert 'did you mean "MulAddFusion"' in cli("pass", "get", "j", "MulAdFusion", status=1)
    with pytest.raises(headrace.NotFound, match="MulAddFusion"):
        client.set_passes("j", {"SquareSumFusion": False, "MulAdFusion": False})
    with pytest.raises(headrace.InvalidArgument, match="True or False"):
        client.set_pass("j", "MulAddFusion", "off")
    cli("pass", "set", "j", "MulAddFusion", "maybe", status=2)
    assert client.list_jobs() == []


def test_a_rank_answers_from_its_snapshot_also_with_the_daemon_away(daemon, client, caplog):
    client.set_pass("j", "SquareSumFusion", False)
    with client.job("j") as job:
        assert not job.pass_enabled("SquareSumV1")
        client.set_pass("j", "MulAddFusion", False)
        eventually(lambda: not job.status()["up_to_date"])
        assert job.pass_enabled("MulAddFusion")
        job.step()
        daemon.stop()
        assert not job.pass_enabled("MulAddFusion")
        assert job.pass_enabled("MulAdFusion") and job.pass_enabled("MulAdFusion")
    assert caplog.text.count('"MulAdFusion"') == 1
    daemon.start()
    assert not client.get_pass("j", 37)["enabled"]


def test_a_pass_change_does_not_restart_the_dump(client):
    client.set_dump("j")
    with client.job("j") as job:
        job.dump("x", 1.0)
        job.flush()
        client.set_pass("j", "MulAddFusion", False)
        apply_latest(client, job)
        assert job.status()["dump"]["written_count"] == 1


def test_ranks_register_a_pass_once_and_it_is_theirs_alone(client, cli):
    def register(rank):
        with client.job("j", rank=rank) as job:
            job.register_pass("Otter", default=False, description="Fuses otters")
            return job.pass_enabled("otter")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(register, range(4))) == [False] * 4
    assert len(client.job_history("j")) == 1
    assert "Fuses otters" in cli("pass", "list", "j", "--describe")
    client.set_pass("j", "Otter", True)
    assert register(0)
    cli("pass", "get", "other", "Otter", status=1)


def test_a_registration_reaches_a_daemon_that_was_away(daemon, client):
    with client.job("j") as job:
        daemon.stop()
        job.register_pass("Otter", default=False)
        assert not job.pass_enabled("Otter")
        daemon.start()
        eventually(lambda: client.list_passes("j")["passes"][-1]["info"]["name"] == "Otter")


def test_a_watch_tells_of_passes_only(daemon, client):
    def off(update):
        return [
            each["info"]["name"]
            for each in update["passes"]
            if each["source"] != "PASS_SOURCE_CATALOGUE"
        ]

    command = [BIN / "headrace", "pass", "watch", "j", "--address", daemon.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        assert "Revision 0" in watcher.stdout.readline()
        watch = client.watch_passes("j", timeout=30)
        assert off(next(watch)) == []
        client.set_dump("j")
        client.set_pass("default", "MulAddFusion", False)
        assert off(next(watch)) == ["MulAddFusion"]
        assert any(line.split()[:2] == ["MulAddFusion", "off"] for line in watcher.stdout)
        watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


def test_flipping_the_pattern_matcher_changes_the_generated_code(
    client, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setattr("torch._inductor.config.compile_threads", 1)
    # The locked compiler's libstdc++ may be newer than the one that this process has loaded.
    compiler = tmp_path / "g++"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in *c++-header*) ;;\n'
        '*) set -- -static-libstdc++ -Wl,--exclude-libs,libstdc++.a "$@" ;; esac\n'
        'exec x86_64-conda-linux-gnu-g++ "$@"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setattr("torch._inductor.config.cpp.cxx", (str(compiler),))

    def affine(x, weight, bias):
        return x @ weight + bias

    def fused(compiled, rows):
        arguments = torch.ones(rows, 8), torch.ones(8, 8), torch.ones(8)
        result, [code] = run_and_get_code(compiled, *arguments)
        assert (result == 9).all()
        return "extern_kernels.addmm" in code

    def row():
        lines = cli("pass", "list", "j").splitlines()
        return " ".join(next(line for line in lines if "pattern_matcher" in line).split()[2:6])

    with client.job("j", rank=2) as job:
        options = headrace.torch.compile_options(job)
        assert options == {} and fused(torch.compile(affine, options=options), 4)
        assert row() == "on default (rank 2)" and not job.recompile_due()

        client.set_passes("j", {"inductor.pattern_matcher": False, "MulAddFusion": False})
        apply_latest(client, job)
        assert row() == "off default (rank 2)" and job.recompile_due()
        assert "A recompile is due in rank 2" in cli("pass", "list", "j")

        options = headrace.torch.compile_options(job)
        assert options == {"pattern_matcher": False}
        compiled = torch.compile(affine, options=options, dynamic=False)
        assert not fused(compiled, 4) and not fused(compiled, 5)
        assert row() == "off off (rank 2)" and not job.recompile_due()
        assert torch._inductor.config.pattern_matcher


def test_a_switch_that_this_pytorch_lacks_is_left_out_and_not_reported(client, caplog):
    client.register_pass("j", "inductor.no_such_key")
    client.set_passes("j", {"inductor.no_such_key": False, "inductor.epilogue_fusion": False})
    with client.job("j") as job:
        assert headrace.torch.compile_options(job) == {"epilogue_fusion": False}
        assert not job.recompile_due() and "no_such_key" in caplog.text
        assert client.list_passes("j")["passes"][-1]["compiled"] == [{"rank": 0, "enabled": None}]


def test_each_new_set_of_switches_is_compiled_and_keeps_the_mode(client):
    import torch

    import headrace.torch

    def backend(graph, inputs, options):
        compiled_with.append(options)
        return graph

    compiled_with = []
    with client.job("j") as job, torch._dynamo.config.patch(cache_size_limit=1):
        for enabled in (False, True):
            client.set_pass("j", "inductor.pattern_matcher", enabled)
            apply_latest(client, job)
            options = headrace.torch.compile_options(job, mode="reduce-overhead")
            torch.compile(lambda x: x + 1, backend=backend, options=options)(torch.ones(1))
    expected = [{"triton.cudagraphs": True, "pattern_matcher": each} for each in (False, True)]
    assert compiled_with == expected
