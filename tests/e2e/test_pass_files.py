"""Switch files, option maps and Inductor JSON through the CLI, and the catalogue's sources."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import BIN

SAMPLES = os.environ.get("HEADRACE_SAMPLES")
needs_samples = pytest.mark.skipif(not SAMPLES, reason="HEADRACE_SAMPLES is not set")


@pytest.fixture
def passes(cli):
    """Passes of the given sections, by name."""

    def listed(job, sections=("GRAPH", "UB")):
        return {
            each["info"]["name"]: each
            for each in json.loads(cli("pass", "list", job, "--json"))["passes"]
            if each["info"]["section"].removeprefix("PASS_SECTION_") in sections
        }

    return listed


def off(listed):
    return {name for name, each in listed.items() if not each["enabled"]}


READINGS = {
    "both_sections": lambda *_: {
        "MatmulBiasaddFusion",
        "SquareSumFusion",
        "ConvBnReduceFusionPass",
    },
    "all_off_exceptions": lambda graph, ub: (graph | ub) - {"MulAddNPass", "MultiOutputFusionPass"},
    "one_section": lambda graph, ub: ub,
    "priority": lambda *_: {"BnupdateEltwiseFusionPass"},
    "legacy": lambda *_: {"MulAddFusion", "EltwiseFusionPass"},
}


@needs_samples
@pytest.mark.parametrize("name", READINGS)
def test_a_sample_is_read_rightly_and_survives_export(cli, passes, tmp_path, name):
    sample = Path(SAMPLES, "configs", "fusion", f"synthetic_{name}.cfg")
    warnings = json.loads(cli("pass", "import", "a", sample, "--json"))["warnings"]
    expected = READINGS[name](set(passes("a", ["GRAPH"])), set(passes("a", ["UB"])))
    assert off(passes("a")) == expected
    kept = {"both_sections": ["OtterGeluFusionPass"], "priority": ["Priority"]}.get(name, [])
    assert all(word in warning for word, warning in zip(kept, warnings, strict=True))

    exported = tmp_path / "fusion_switch.cfg"
    cli("pass", "export", "a", "--out", exported)
    assert all(word in exported.read_text() for word in kept)
    cli("pass", "import", "b", exported)
    assert passes("b") == passes("a")
    assert cli("pass", "export", "b") == exported.read_text()


def test_standard_input_with_warnings_on_standard_error(daemon, passes):
    result = subprocess.run(
        [BIN / "headrace", "pass", "import", "j", "-", "--wait", "--address", daemon.address],
        input=b"\xef\xbb\xbfSquareSumV1 : Off\r\n\r\nMulAdFusionPass:OFF\r\n",
        capture_output=True,
        check=True,
    )
    assert b'"MulAdFusionPass"; did you mean "MulAddFusionPass"' in result.stderr
    assert b"SquareSumFusion" in result.stdout
    assert off(passes("j")) == {"SquareSumFusion"}


def test_the_option_map_comes_back_as_it_was_given(cli, passes):
    given = {"opt_module.fe": "37:3", "opt_module.op_tune": "a=b", "opt_module.rl_tune": ""}
    flags = [word for entry in given.items() for word in ("--option", "=".join(entry))]
    cli("pass", "import", *flags, "j")
    assert set(passes("j")) - off(passes("j")) == {"MulAddFusion", "MatmulBiasaddFusion"}
    assert json.loads(cli("pass", "export", "j", "--format", "options")) == given


def test_inductor_json_has_only_what_is_set(cli, passes, tmp_path):
    cli("pass", "set", "a", "inductor.pattern_matcher", "off")
    cli("pass", "set", "a", "MulAddFusion", "off")
    path = tmp_path / "options.json"
    cli("pass", "export", "a", "--format", "inductor", "--out", path)
    assert json.loads(path.read_text()) == {"pattern_matcher": False}
    cli("pass", "import", "b", "--json", path)
    assert passes("b", ["INDUCTOR"]) == passes("a", ["INDUCTOR"])


def test_mistakes_are_named(cli, tmp_path):
    path = tmp_path / "typo.cfg"
    assert "cannot read" in cli("pass", "import", "j", path, status=1)
    path.write_text('{"Switch": {\n"UBFusion" {}}}')
    assert "typo.cfg: not valid JSON at line 2" in cli("pass", "import", "j", path, status=1)
    assert "FILE or --option" in cli("pass", "import", "j", status=2)
    assert "KEY=VALUE" in cli("pass", "import", "j", "--option", "fe=3", status=2)
    assert "excludes" in cli("pass", "import", "j", path, "--option", "opt_module.fe=", status=2)


def test_inductor_switches_match_the_installed_pytorch(passes):
    torch = pytest.importorskip("torch")
    from torch._inductor import config

    folder = Path(config.__file__).parent
    source = "".join(path.read_text() for path in folder.rglob("*.py") if path.name != "config.py")
    used = set(re.findall(r"config\.(\w+)", source))
    options = {}
    for name, each in passes("j", ["INDUCTOR"]).items():
        key = name.removeprefix("inductor.")
        options[key] = not each["enabled"]
        assert getattr(config, key) is each["enabled"], key
        assert (key not in used) == ("ignores it" in each["info"]["description"]), key
    assert "pattern_matcher" in options
    # It checks keys and types at once, and compiles nothing before the first call.
    torch.compile(torch.relu, options=options)
