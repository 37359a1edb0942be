"""What a release has published stays; and each kind of break would be noticed."""

import types

import pytest

from tests.compatibility import baseline, interface

PROTO = """
syntax = "proto3";
package shop.v1;
option go_package = "shop/v1";
service Shop {
  rpc Buy(Order) returns (Receipt);
  rpc Follow(Order) returns (stream Receipt);
}
enum Size { SIZE_UNSPECIFIED = 0; SIZE_SMALL = 1; reserved 5; }
enum Unused { UNUSED_UNSPECIFIED = 0; }
message Order {
  message Note { string text = 1; }
  int32 item_count = 1;
  repeated string tags = 2;
  optional bool gift = 3;
  oneof payment { string card = 4; string voucher = 5; }
  map<string, int32> extras = 6;
  Size size = 7;
  reserved 8 to 9;
  reserved "colour";
}
message Receipt {}
message Spare {}
"""
PROTO_BREAKS = {
    "field deleted": ("int32 item_count = 1;", ""),
    "field deleted and reserved": ("int32 item_count = 1;", "reserved 1;"),
    "field renamed": ("item_count", "items"),
    "field renumbered": ("item_count = 1", "item_count = 11"),
    "field widened": ("int32 item_count", "int64 item_count"),
    "field of another enum": ("Size size", "Unused size"),
    "JSON name": ("item_count = 1", 'item_count = 1 [json_name = "n"]'),
    "C++ type": ("card = 4", "card = 4 [ctype = CORD]"),
    "no longer repeated": ("repeated string", "string"),
    "presence lost": ("optional bool", "bool"),
    "presence gained": ("int32 item_count", "optional int32 item_count"),
    "out of its oneof": ("string voucher = 5; }", "} string voucher = 5;"),
    "oneof renamed": ("oneof payment", "oneof means"),
    "map value": ("map<string, int32>", "map<string, string>"),
    "nested field": ("string text", "bytes text"),
    "nested message deleted": ("message Note { string text = 1; }", ""),
    "message deleted": ("message Spare {}", ""),
    "reserved number used": ("reserved 8 to 9;", "reserved 8; bool fast = 9;"),
    "reserved name freed": ('reserved "colour";', ""),
    "enum deleted": ("enum Unused { UNUSED_UNSPECIFIED = 0; }", ""),
    "enum value deleted": ("SIZE_SMALL = 1;", ""),
    "enum value renamed": ("SIZE_SMALL", "SIZE_TINY"),
    "enum value renumbered": ("SIZE_SMALL = 1", "SIZE_SMALL = 2"),
    "enum number freed": ("reserved 5;", ""),
    "service renamed": ("service Shop", "service Store"),
    "RPC deleted": ("rpc Buy(Order) returns (Receipt);", ""),
    "request type": ("Buy(Order)", "Buy(Spare)"),
    "response type": ("returns (Receipt)", "returns (Spare)"),
    "client streaming": ("Buy(Order)", "Buy(stream Order)"),
    "server streaming": ("stream Receipt", "Receipt"),
    "idempotency": ("(Receipt);", "(Receipt) { option idempotency_level = IDEMPOTENT; }"),
    "package": ("package shop.v1", "package shop.v2"),
    "file option": ('"shop/v1"', '"other"'),
}
PROTO_ADDITIONS = {
    "field": ("Size size = 7;", "Size size = 7; bool fast = 10;"),
    "oneof member": ("string card = 4;", "string card = 4; bool cash = 10;"),
    "enum value": ("SIZE_SMALL = 1;", "SIZE_SMALL = 1; SIZE_LARGE = 2;"),
    "RPC": ("service Shop {", "service Shop { rpc Ask(Spare) returns (Spare);"),
    "deprecation": ("item_count = 1", "item_count = 1 [deprecated = true]"),
}

PYTHON = """
__all__ = ["Missing", "Shop"]
class Missing(KeyError): pass
class Shop:
    def buy(self, item, count=1, *, gift=False): pass
    def __enter__(self): pass
    def _tidy(self): pass
"""


def test_nothing_in_the_baseline_is_broken():
    old = baseline.read()
    assert {fact.split()[0] for fact in old} == {"cli", "daemon", "http", "proto", "python"}
    assert interface.breaks(old, interface.everything()) == [], "see docs/compatibility.md"


@pytest.fixture
def proto_breaks(tmp_path):
    def facts(text, name="shop.proto"):
        (tmp_path / name).write_text(text)
        return set(interface.proto_facts([tmp_path], [tmp_path / name]))

    return lambda old, new, *name: interface.breaks(
        facts(PROTO), facts(PROTO.replace(old, new), *name)
    )


@pytest.mark.parametrize("change", PROTO_BREAKS)
def test_a_break_of_the_api_is_noticed(proto_breaks, change):
    assert proto_breaks(*PROTO_BREAKS[change])


def test_a_moved_file_is_noticed(proto_breaks):
    assert "gone or changed: proto shop.v1.Order is in shop.proto" in proto_breaks(
        "", "", "b.proto"
    )


@pytest.mark.parametrize("change", PROTO_ADDITIONS)
def test_the_api_may_grow(proto_breaks, change):
    assert PROTO_ADDITIONS[change][0] in PROTO
    assert proto_breaks(*PROTO_ADDITIONS[change]) == []


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ('"Missing", ', "", True),
        ("KeyError", "Exception", True),
        ("def buy", "def purchase", True),
        ("def __enter__", "def _enter", True),
        ("gift", "wrapped", True),
        ("count=1", "count=2", True),
        ("count=1", "count", True),
        ("count=1, *", "*, count=1", True),
        ("count=1", "size=0, count=1", True),
        ("gift=False", "gift=False, card", True),
        ("gift=False", "card=None, gift=False", False),
        ("*, gift", "gift", False),
        ("item,", "item=None,", False),
        ("def _tidy(self)", "def sell(self, item)", False),
    ],
)
def test_python_may_only_grow(old, new, broken):
    def facts(code):
        module = types.ModuleType("shop")
        exec(code, vars(module))
        return set(interface.python_facts(module))

    assert old in PYTHON
    assert bool(interface.breaks(facts(PYTHON), facts(PYTHON.replace(old, new)))) == broken


def test_flags_and_commands_are_read_from_their_help():
    assert {"daemon --listen=127.0.0.1:7411", "daemon --insecure=false"} <= {
        *interface.flag_facts()
    }
    command = "cli headrace dump set"
    facts = set(interface.command_facts("dump", "set"))
    assert {f"{command} {end}" for end in ("requires <1>", "--ttl", "--data=stats")} <= facts
    assert interface.breaks(facts, facts | {f"{command} requires --ttl"})
