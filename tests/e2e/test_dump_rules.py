"""Dump rules through the CLI and through Python."""

import json
import os
from pathlib import Path

import pytest

import headrace

SAMPLES = os.environ.get("HEADRACE_SAMPLES")
EIGHT = list(range(8))


@pytest.fixture
def dump(cli):
    return lambda *args: json.loads(cli("dump", *args, "--json"))


def reading(rule):
    """What a rule selects, without the fields that are empty."""
    fields = {
        "off": not rule["enabled"],
        "all": rule["all_models"],
        "any": (rule.get("any_model") or {}).get("layers"),
        "models": {entry["model"]: entry["layers"] for entry in rule["models"]},
        "single_ops": rule["single_ops"],
        "mode": rule["mode"].removeprefix("DUMP_MODE_").lower(),
        "steps": rule["steps"],
        "ranks": rule["ranks"],
        "statistics": [name.removeprefix("STATISTIC_").lower() for name in rule["statistics"]],
        "overflow": rule.get("overflow"),
    }
    return {name: value for name, value in fields.items() if value}


def test_flags_and_keywords_give_the_same_rule(dump, client):
    flags = (
        "--model m --layer a --layer name-regex(b{1,2}) --op-type Conv2d --attribute k=(3,3) "
        "--channel c --single-ops --steps 5-7|0 --ranks 3,0 --mode ALL --data full --gradients "
        "--statistics max,mean --eager --ttl 2m --budget 10MB --path x/y --overflow=nan "
        "--overflow-mode atomic_overflow --overflow-limit 2 --inference --off"
    )
    dump("set", *flags.split(), "cli")
    client.set_dump(
        "python",
        model="m",
        layers=["a", "name-regex(b{1,2})"],
        op_types="Conv2d",
        attributes="k=(3,3)",
        channels="c",
        single_ops=True,
        steps=[0, 5, 6, 7],
        ranks=[0, 3],
        mode="all",
        data="full",
        gradients=True,
        statistics=["max", "mean"],
        eager=True,
        ttl=120,
        budget="10MB",
        path="x/y",
        overflow="nan",
        overflow_mode="atomic_overflow",
        overflow_limit=2,
        inference=True,
        off=True,
    )
    rule, other = (client.get_dump(job)["rule"] | {"id": ""} for job in ("cli", "python"))
    assert rule == other
    assert (rule["ttl_seconds"], rule["budget_bytes"], rule["path"]) == (120, 10**7, "x/y")
    assert reading(rule) == {
        "off": True,
        "models": {"m": ["a", "name-regex(b{1,2})"]},
        "single_ops": True,
        "mode": "all",
        "steps": "0|5-7",
        "ranks": [0, 3],
        "statistics": ["max", "mean"],
        "overflow": {
            "nan_only": True,
            "mode": "OVERFLOW_MODE_ATOMIC",
            "inference": True,
            "limit": 2,
        },
    }


def test_overflow_does_not_take_the_jobs_name(dump):
    assert not dump("set", "--overflow", "j")["rule"]["overflow"]["nan_only"]
    assert dump("get", "j")["op_debug_open"]


def test_off_keeps_the_rule_and_reset_falls_back(cli, dump):
    assert "has no dump rule" in cli("dump", "get", "j")
    dump("set", "default", "--layer", "shared")
    assert "on: output stats of m (a), at step 3" in cli(
        "dump", "set", "j", "--model", "m", "--layer", "a", "--steps", "3", "--wait"
    )
    check = ("check", "j", "--model", "m", "--op", "a")
    dump("off", "j")
    assert dump(*check) == {"dump": False, "reason": "dumps are off"}
    dump("on", "j")
    assert dump(*check, "--step", 3)["dump"]
    assert "Not dumped: step 4" in cli("dump", *check, "--step", 4)
    dump("reset", "j")
    assert "follows the rule of default" in cli("dump", "get", "j")
    assert dump("check", "j", "--op", "shared")["dump"]


def test_models_are_added_deleted_and_cleared(cli, dump):
    check = ("check", "j", "--model", "m", "--om-name", "file", "--op", "a")
    dump("set", "j", "--model", "m")
    dump("model", "add", "j", "file", "--layer", "b", "--layer", "c")
    assert not dump(*check)["dump"]
    assert "b, c" in cli("dump", "model", "list", "j")
    dump("model", "add", "j")
    assert dump(*check)["dump"]
    dump("model", "delete", "j")
    assert reading(dump("model", "delete", "j", "file")["rule"])["models"] == {"m": []}
    assert reading(dump("model", "clear", "j")["rule"]) == {"mode": "output"}


def test_python_changes_one_part_at_a_time(client):
    client.set_dump("j", model="m", steps=range(2, 10**12), attributes={"mode": "a, b"})
    assert not client.dump_off("j", if_revision=1, wait=True)["rule"]["enabled"]
    client.dump_on("j", author="test")
    client.add_dump_model("j", "n", ["a"])
    client.delete_dump_model("j", "m")
    assert client.check_dump("j", "a", model="n", step=2)["dump"]
    assert not client.check_dump("j", "a", model="m")["dump"]
    exported = json.loads(client.export_dump("j"))["dump"]
    assert exported["dump_list"] == [{"model_name": "n", "layer": ["a"]}]
    assert client.clear_dump_models("j")["rule"]["models"] == []
    assert client.dump_status("j")["revision"] == 6
    assert client.list_dumps("j") == []
    assert client.delete_dumps("j", steps=3)["deleted_count"] == 0
    client.reset_dump("j")
    assert client.get_dump("j")["rule"] is None


def test_a_refused_change_changes_nothing(cli, dump, client, tmp_path):
    before = dump("set", "j", "--layer", "a")
    broken = tmp_path / "broken.json"
    broken.write_text('{\n  "dump": {,}\n}')
    for flags, status, cause in [
        (["--steps", "5-3"], 1, '"5-3"'),
        (["--layer", "name-regex(()"], 1, "RE2"),
        (["--path", "../up"], 1, "not a subfolder"),
        (["--file", broken], 1, "broken.json: not valid JSON at line 2, column 12"),
        (["--option", "ge.exec.enableDump=true"], 1, '"true"'),
        (["--if-revision", 7], 1, "revision"),
        (["--steps", 1, "--next", 1], 2, "excludes"),
        (["--overflow=inf"], 2, "--overflow"),
        (["--mode", "both"], 2, "--mode"),
    ]:
        assert cause in cli("dump", "set", "j", *flags, status=status)
    for keywords in [{"layers": []}, {"next": -1}, {"ttl": 0}, {"mode": "both"}, {"ranks": [1.5]}]:
        with pytest.raises(headrace.InvalidArgument, match=next(iter(keywords))):
            client.set_dump("j", **keywords)
    after = dump("get", "j")
    assert (after["revision"], after["rule"]) == (before["revision"], before["rule"])


def test_options_are_read_and_the_path_is_kept_for_export(cli, dump):
    options = ["enableDump=1", "dumpLayer=a b", "dumpPath=/out"]
    response = dump("set", "j", *(f"--option=ge.exec.{option}" for option in options))
    assert reading(response["rule"]) == {"any": ["a", "b"], "mode": "output"}
    assert response["rule"]["path"] == ""
    assert "only kept for export" in response["warnings"][0]
    assert json.loads(cli("dump", "export", "j"))["dump"]["dump_path"] == "/out"


def whole(model, mode, **more):
    return {"models": {model: []}, "mode": mode, **more}


READINGS = {
    "mindspore/v0_DumpSettings_e2e": whole("ResNet50", "all", off=True),
    "mindspore/v1_async_dump_settings": whole("Lenet", "all", ranks=EIGHT),
    "mindspore/v1_e2e": whole("Lenet", "all", ranks=EIGHT),
    "mindspore/v1_int_iteration_dump_format": whole("Net", "all", ranks=EIGHT),
    "mindspore/v2_default_async": whole("ResNet50", "output", steps="0", ranks=EIGHT),
    "mindspore/v2_iteration_all": whole("Lenet", "all", ranks=EIGHT),
    "mindspore/v2_multi_layer": whole("test", "output", steps="0", ranks=EIGHT),
    "mindspore/synthetic_kernels_regex_statistics": {
        "models": {
            "OtterNet": [
                r"name-regex(Default/encoder/block\d+/MatMul-op\d+)",
                "Default/head/Softmax-op3",
                "name-contains(conv)",
            ]
        },
        "mode": "output",
        "steps": "0|5|10-12",
        "ranks": [0, 3],
        "statistics": ["max", "min", "mean", "nan_count", "l2_norm"],
    },
    "acl/mindspore_single_op": {"single_ops": True, "mode": "all"},
    "acl/user_yolov4": whole("yolov4", "output"),
    "acl/synthetic_layers_and_steps": {
        "models": {
            "otter_encoder": ["stem_conv", "block2/attn"],
            "otter_head": ["logits"],
            "heron": [],
        },
        "mode": "input",
        "steps": "1|4-6|30",
    },
    "acl/synthetic_no_dump_list": {"single_ops": True, "mode": "all"},
    "acl/synthetic_empty_entry": {"all": True, "mode": "output"},
    "acl/synthetic_empty_layer": {"models": {"otter_head": ["logits"]}, "mode": "output"},
}


@pytest.mark.skipif(not SAMPLES, reason="$HEADRACE_SAMPLES is not set")
def test_each_sample_is_read_right_and_survives_export(cli, dump, tmp_path):
    for name, expected in READINGS.items():
        rule = dump("set", "j", "--file", Path(SAMPLES, "configs", f"{name}.json"))["rule"]
        assert reading(rule) == expected, name
        if rule["enabled"]:
            exported = tmp_path / "exported.json"
            cli("dump", "export", "j", "--format", name.split("/")[0], "--out", exported)
            again = dump("set", "k", "--file", exported)["rule"]
            assert (reading(again), again["data"]) == (expected, rule["data"]), name
