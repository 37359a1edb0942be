"""Listing, fetching, deleting and comparing dumps, and the figures in them."""

import csv
import json
import subprocess

import ml_dtypes
import numpy as np
import pytest

import headrace
from tests.support.processes import BIN, eventually

NUMPY_TYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"]
WIDENED_TYPES = [
    np.dtype(each) for each in (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)
]


def train(client, run, rank=0, wrong_from=None, name="mlp"):
    """Three steps of two layers. From step `wrong_from`, one weight of the second is wrong."""
    random = np.random.default_rng(0)
    weights = {"fc1": random.normal(size=(8, 8)), "fc2": random.normal(size=(8, 4))}
    with client.job(name, rank=rank, run=run) as job:
        for step in range(3):
            if step == wrong_from:
                weights["fc2"][5, 2] += 1
            x = random.normal(size=(16, 8))
            for layer, weight in weights.items():
                job.dump(layer, x, model="net", role="input")
                x = x @ weight
                job.dump(layer, x, model="net", operator=headrace.Operator("Dense"))
            job.step()


def dump_once(client, values, name="mlp"):
    client.set_dump(name, data="full")
    with client.job(name, run="only") as job:
        for layer, value in values.items():
            job.dump(layer, value, model="net")


def files_under(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def runs(client):
    """The later run has the name that sorts first."""
    client.set_dump("mlp", mode="all", data="full")
    train(client, "good")
    train(client, "bad", wrong_from=1)


def test_statistics_of_every_type_match_numpy(client, tmp_path):
    random = np.random.default_rng(1)
    values = {}
    for dtype in NUMPY_TYPES + WIDENED_TYPES:
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            array = random.integers(limits.min, limits.max, 5003, dtype, endpoint=True)
        else:
            array = random.normal(1, 30, 5003)
            array[[3, 1500, 4000, 5002]] = np.nan, np.inf, -np.inf, np.nan
            array = (array + 2j if dtype.kind == "c" else array).astype(dtype)
        array[::50] = 0
        values[dtype.name] = array
    dump_once(client, values)
    client.fetch_dumps("mlp", tmp_path / "out")
    folder = tmp_path / "out/only/rank_0/net/0/0"
    with (folder / "statistic.csv").open() as file:
        rows = {row["Op Name"]: row for row in csv.DictReader(file)}

    assert rows.keys() == values.keys()
    for name, array in values.items():
        wide = np.abs(array.astype("D")) if array.dtype.kind == "c" else array.astype("d")
        finite = wide[np.isfinite(wide)]
        expected = {
            "Min Value": finite.min(),
            "Max Value": finite.max(),
            "Avg Value": finite.mean(),
            "L2Norm Value": np.linalg.norm(finite),
            "Count": wide.size,
            "NaN Count": np.isnan(wide).sum(),
            "Negative Inf Count": np.isneginf(wide).sum(),
            "Positive Inf Count": np.isposinf(wide).sum(),
            "Zero Count": (wide == 0).sum(),
        }
        assert {key: float(rows[name][key]) for key in expected} == pytest.approx(expected, 1e-12)
        [path] = folder.glob(f"*.{name}.*.npy")
        stored = array.astype("f") if array.dtype in WIDENED_TYPES else array
        np.testing.assert_array_equal(np.load(path), stored, strict=True)


def test_compare_finds_a_wrong_weight(runs, cli, client):
    result = client.compare_dumps("mlp", "mlp")
    first = result["first_difference"]
    assert (result["a"]["run"], result["b"]["run"]) == ("good", "bad")
    assert (first["place"]["step"], first["place"]["op"]) == (1, "fc2")
    assert first["values"]["index"][1] == 2
    assert 0.9 < first["values"]["cosine_similarity"] < 1
    assert (result["compared_count"], result["differing_count"]) == (12, 2)

    text = cli("dump", "compare", "mlp@good", "mlp")
    assert "First difference: output 0 of fc2 in net, step 1" in text
    assert "Dense" in text
    assert "this layer, or a parameter of it that was not dumped" in text
    assert "differ" in cli("dump", "compare", "mlp", "mlp", "--check", status=1)
    assert "No difference" in cli("dump", "compare", "mlp", "mlp", "--check", "--steps", "0")
    assert "No difference" in cli("dump", "compare", "mlp", "mlp", "--check", "--atol", "100")


def test_compare_reads_two_ranks_by_statistics_alone(client, cli):
    client.set_dump("mlp")
    train(client, "only", rank=0)
    train(client, "only", rank=1, wrong_from=2)
    first = json.loads(cli("dump", "compare", "mlp:0", "mlp:1", "--json"))["first_difference"]
    assert (first["place"]["step"], first["place"]["op"], first["rank_b"]) == ("2", "fc2", 1)
    assert "by statistics alone" in cli("dump", "compare", "mlp:0", "mlp:1")
    assert "one run only" in cli("dump", "compare", "mlp", "mlp", status=1)
    assert "ranks with dumps: 0, 1" in cli("dump", "compare", "mlp:0", "mlp:7", status=1)


def test_compare_takes_no_older_run_for_one_that_dumped_nothing(runs, cli, client):
    client.set_dump("mlp", ttl=0.001)
    with client.job("mlp", run="spent"):
        eventually(lambda: client.dump_status("mlp")["state"] == "DUMP_STATE_EXPIRED")
    train(client, "empty")
    for sides in ("mlp", "mlp"), ("mlp@good", "mlp"), ("mlp", "mlp@good"):
        error = cli("dump", "compare", *sides, status=1)
        assert f'"empty", has no dumps: {client.dump_status("mlp")["detail"]}' in error
        assert "mlp@" in error
    assert client.compare_dumps("mlp@good", "mlp@bad")["differs"]


def test_compare_says_when_a_side_was_cut_short(runs, cli, client):
    client.delete_dumps("mlp", run="bad", steps="1-2")
    text = cli("dump", "compare", "mlp", "mlp")
    assert "INCOMPLETE" in text
    assert "No difference" not in text
    assert "--steps" in cli("dump", "compare", "mlp", "mlp", "--check", status=1)
    assert "No difference" in cli("dump", "compare", "mlp", "mlp", "--check", "--steps", "0")
    assert client.compare_dumps("mlp", "mlp")["incomplete"]
    assert not client.compare_dumps("mlp", "mlp", steps=0)["incomplete"]


def test_compare_reads_a_resumed_run_s_latest_attempt(runs, cli, client):
    train(client, "bad")
    text = cli("dump", "compare", "mlp@good", "mlp@bad", "--check")
    assert "No difference." in text
    assert "latest attempt is used: 0-2" in text


@pytest.mark.parametrize(
    ("data", "changed", "origin"),
    [
        ("stats", "input", "unknown from statistics; --data full keeps tensors"),
        ("full", "input", "before this layer"),
        ("full", "parameter", "a parameter: its initial value, a checkpoint or an earlier update"),
        ("full", "output", "this layer"),
    ],
)
def test_compare_blames_only_what_it_can_show(client, cli, data, changed, origin):
    client.set_dump("mlp", mode="all", data=data)
    for run in (0, 1):
        with client.job("mlp", run=f"r{run}") as job:
            job.dump("fc", run, model="net")
            for role in ("input", "parameter"):
                value = [2, 1] if run and role == changed else [1, 2]
                job.dump("fc", value, model="net", role=role)
    lines = cli("dump", "compare", "mlp", "mlp").splitlines()
    assert ["Origin", origin] in [line.split(maxsplit=1) for line in lines]


def test_compare_explains_wrong_arguments(runs, cli):
    assert "good" in cli("dump", "compare", "mlp@god", "mlp", status=1)
    assert "mpl" in cli("dump", "compare", "mpl", "mlp", status=1)
    assert "no tensor in common" in cli("dump", "compare", "mlp", "mlp", "--steps", "9", status=1)
    assert "--rtol" in cli("dump", "compare", "mlp", "mlp", "--rtol", "nan", status=2)


def test_fetched_folders_compare_without_a_daemon(runs, cli, daemon, tmp_path):
    out = tmp_path / "out"
    cli("dump", "fetch", "mlp", "--out", out)
    assert files_under(out) == files_under(daemon.state_dir / "dumps/mlp")
    assert "No difference" in cli("dump", "compare", out / "bad", "mlp")
    assert "ambiguous" in cli("dump", "compare", out, "mlp", status=1)

    daemon.stop()
    command = [BIN / "headrace", "dump", "compare", "good", "bad", "--address", daemon.address]
    assert "output 0 of fc2 in net, step 1" in subprocess.check_output(command, cwd=out, text=True)


def test_fetch_takes_large_files_and_long_names_and_keeps_other_dumps(client, tmp_path):
    large = np.arange(1_300_000, dtype="f")
    dump_once(client, {"large": large, **{"x" * size: np.ones(2) for size in range(195, 215)}})
    out = tmp_path / "out"
    client.fetch_dumps("mlp", out)
    fetched = files_under(out)
    assert client.fetch_dumps("mlp", out)["file_count"] == len(fetched) == 24
    np.testing.assert_array_equal(np.load(next(out.rglob("*.large.*"))), large)

    dump_once(client, {"large": large}, name="other")
    with pytest.raises(headrace.AlreadyExists, match="holds another dump"):
        client.fetch_dumps("other", out)
    with pytest.raises(headrace.NotFound, match="no dumps"):
        client.fetch_dumps("mlp", out, steps=[5])
    assert files_under(out) == fetched


def test_list_and_delete_take_filters(runs, cli):
    def listed(*flags):
        dumps = json.loads(cli("dump", "list", "mlp", "--json", *flags))["dumps"]
        return sorted((dump["run"], int(dump["step"])) for dump in dumps)

    text = cli("dump", "list", "mlp")
    assert "0-2" in text
    assert "float64[16, 4]" in text
    assert "Dense" in text
    [step] = json.loads(
        cli("dump", "list", "mlp", "--run", "bad", "--steps", "1", "--records", "--json")
    )["steps"]
    assert [record["place"]["op"] for record in step["records"]] == ["fc1", "fc1", "fc2", "fc2"]
    assert listed("--rank", "0", "--steps", "2") == [("bad", 2), ("good", 2)]

    for flag in "--run", "--rank", "--steps":
        assert "empty" in cli("dump", "delete", "mlp", flag, "", status=2)
    assert "good" in cli("dump", "delete", "mlp", "--run", "god", status=1)
    assert "2 step folders" in cli("dump", "delete", "mlp", "--run", "good", "--steps", "0-1")
    assert listed() == [("bad", 0), ("bad", 1), ("bad", 2), ("good", 2)]
    cli("dump", "delete", "mlp")
    assert "No dumps" in cli("dump", "list", "mlp")
