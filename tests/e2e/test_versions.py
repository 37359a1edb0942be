"""The least versions of the frameworks are stated alike everywhere, and checked."""

import re
import sys
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from headrace._versions import LEAST, shortfall
from tests.support.processes import ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # It comes with pytest.


def bounds(requirements, operator):
    parsed = [Requirement(each) for each in requirements if isinstance(each, str)]
    return {
        each.name.replace("-", "_"): Version(clause.version)
        for each in parsed
        for clause in each.specifier
        if clause.operator == operator
    }


def test_the_table_the_extras_the_group_and_the_docs_agree():
    table = {name: Version(least) for name, least in LEAST.items()}
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = settings["project"]["optional-dependencies"].values()
    required = [*settings["project"]["dependencies"], *(each for extra in extras for each in extra)]
    assert bounds(required, ">=") == table
    least, usual = (bounds(settings["dependency-groups"][name], "==") for name in ("least", "test"))
    assert usual["transformers"].release[:2] == table.pop("transformers").release
    assert least.items() >= table.items()
    rows = re.findall(
        r"^\| `(\w+)` \| ([\d.]+) ", (ROOT / "docs/guides/frameworks.md").read_text(), re.M
    )
    assert dict(rows) == LEAST


@pytest.mark.parametrize(
    ("version", "too_old"),
    [
        *((each, True) for each in ("2.5.1", "2.5.1+cu124", "1.13.0", "2.5.0a0+git9", "2", "0.9")),
        *((each, False) for each in ("2.6", "2.6.0", "2.6.0a0+git1", "2.6.0+cu124", "2.6.0rc1")),
        *((each, False) for each in ("2.10.0", "2.6.0.dev20241112", "3.0.0.dev0", "2.7.1.post1")),
        *((each, False) for each in ("", "unknown", "0.0.0", "0+untagged")),
    ],
)
def test_versions_compare_by_their_release(version, too_old):
    package = SimpleNamespace(__name__="torch", __version__=version)
    assert bool(shortfall(package, "2.6", "x")) == too_old


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("numpy", "importlib.reload(headrace)"),
        ("ml_dtypes", "importlib.reload(headrace)"),
        ("torch", "headrace.torch"),
        ("torch", "batch.torch()"),
        ("jax", "batch.jax()"),
        ("mindspore", "headrace.mindspore.ChannelSource(client, 'c', ['x'], 1)"),
        ("ray", "headrace.ray"),
    ],
)
def test_an_old_package_is_refused_at_its_first_use(client, script, name, use):
    client.create_channel("c")
    with client.producer("c") as producer:
        producer.push({"x": 1})
    code = """
        import importlib, types
        name, use = ARGS
        batch = client.consumer("c").pop()
        sys.modules[name] = types.SimpleNamespace(__name__=name, __version__="0.1.2+cpu")
        headrace._versions.require.cache_clear()
        try:
            eval(use)
        except ImportError as error:
            say(str(error))
    """
    assert script(code, name, use).result() == [
        f"Headrace needs {name} {LEAST[name]} or later, and this is 0.1.2+cpu; "
        f"upgrade it, as with pip install '{name}>={LEAST[name]}'"
    ]
