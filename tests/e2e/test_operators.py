"""Operators as values and in the daemon, and the Python side of jobs' settings."""

import copy
import datetime
import math
import pickle

import numpy as np
import pytest

import headrace
from headrace import Operator


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "None"),
        (True, "Bool(1)"),
        (np.False_, "Bool(0)"),
        (-(1 << 63), "I64(-9223372036854775808)"),
        (np.int8(-3), "I8(-3)"),
        (np.uint16(7), "U16(7)"),
        (np.uint64((1 << 64) - 1), "U64(18446744073709551615)"),
        (1e-05, "F64(1e-05)"),
        (0.1 + 0.2, "F64(0.30000000000000004)"),
        (np.float32(0.9), "F32(0.9)"),
        (np.finfo(np.float32).max, "F32(3.4028235e+38)"),
        (-math.inf, "F64(-inf)"),
        ('a"é😀', '"a\\"é😀"'),
        ((3, (4,), ()), "(I64(3), (I64(4)), ())"),
        (["x", None], '["x", None]'),
    ],
)
def test_python_values_keep_their_type_and_width(value, text):
    operator = Operator("Op", {"a": value})
    assert str(operator) == f"Op[a={text}]"
    assert operator.attributes == {"a": value}


def test_equality_and_hash_go_by_name_and_attributes():
    operator = Operator("Conv2d", {"k": (3, 3), "eps": math.nan})
    same = Operator("Conv2d", {"eps": math.nan, "k": [3, 3]}, kind="py_infer", instance_name="x")
    assert len({operator, same}) == 1
    assert operator != operator.with_attributes(k=(np.int32(3), 3))
    assert operator != Operator("Conv3d", operator.attributes)
    assert operator.without_attributes("eps").attributes_text == "[k=(I64(3), I64(3))]"
    assert operator != str(operator)


@pytest.mark.parametrize("clone", [copy.copy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_every_field(clone):
    fields = {"kind": "user_custom", "instance_name": "a.b", "is_base": False, "is_const": True}
    operator = clone(Operator("Mine", {"n": np.int8(1)}, **fields))
    assert {name: getattr(operator, name) for name in fields} == fields
    assert str(operator) == "Mine[n=I8(1)]"
    assert operator.is_custom and operator.has_python_evaluator


def test_bad_operators_are_refused_with_the_cause():
    endless = []
    endless.append(endless)
    for value, cause in [({}, "'a' holds a dict"), (1 << 63, "I64"), (endless, "16 deep")]:
        with pytest.raises(headrace.InvalidArgument, match=cause):
            Operator("Op", {"a": value})
    with pytest.raises(headrace.InvalidArgument, match="name"):
        Operator("")
    with pytest.raises(headrace.InvalidArgument, match="built_in"):
        Operator("Op", kind="builtin")


def test_equal_operators_share_an_id_within_a_job(client, cli):
    relu, conv = Operator("ReLU"), Operator("Conv2d", {"kernel_size": (3, 3)})
    twin = Operator("ReLU", instance_name="other")
    with client.job("a"), client.job("b"):
        assert client.register_operators("a", [relu, conv, twin]) == ["P1", "P2", "P1"]
        assert client.register_operators("b", [conv]) == ["P1"]
        assert [each["text"] for each in client.list_operators("a")] == ["ReLU", str(conv)]
        assert "Conv2d[kernel_size=(I64(3), I64(3))]" in cli("job", "operators", "a")


def test_history_rollback_and_compare_and_set(client, cli):
    cli("dump", "set", "j", "--layer", "a")
    cli("dump", "set", "j", "--layer", "b")
    with pytest.raises(headrace.Conflict):
        client.rollback_job("j", if_revision=1)
    revision = client.rollback_job("j", author="ops", if_revision=2)
    assert (revision["revision"], revision["author"]) == (3, "ops")
    assert revision["settings"]["dump"]["any_model"]["layers"] == ["a"]
    assert datetime.datetime.fromisoformat(revision["create_time"]).tzinfo == datetime.UTC
    assert [each["revision"] for each in client.job_history("j")] == [3, 2, 1]
    assert [each["name"] for each in client.list_jobs()] == ["j"]
    assert client.get_job("j")["revision"] == 3
    client.delete_job("j")
    with pytest.raises(headrace.NotFound):
        client.get_job("j")


def test_a_watch_goes_on_after_a_timeout(client, cli):
    snapshots = client.watch_job("j", timeout=1)
    assert next(snapshots)["own"]["revision"] == 0
    with pytest.raises(headrace.TimeoutError):
        next(snapshots)
    cli("dump", "set", "j", "--layer", "a")
    assert next(snapshots)["own"]["revision"] == 1
