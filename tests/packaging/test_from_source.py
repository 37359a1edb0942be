"""Building outside the checkout: pip from git, and another Bazel workspace."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.packaging.installs import check_streaming, check_versions, new_venv, run
from tests.support.processes import ROOT

# With nothing in Bazel's disk cache, each compiles much of the project.
pytestmark = [pytest.mark.packaging, pytest.mark.timeout(3600)]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed or not, with no .venv and nothing built."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *command, cwd=folder)
    return folder


def test_pip_names_the_system_packages_that_are_missing(repository, tmp_path):
    # dpkg's own list, as it would be without two packages.
    entries = Path("/var/lib/dpkg/status").read_text().split("\n\n")
    absent = ("Package: libcsv-dev\n", "Package: bazel-skylib\n")
    (tmp_path / "status").write_text("\n\n".join(e for e in entries if not e.startswith(absent)))
    pip = new_venv(tmp_path / "venv") / "bin/pip"
    env = {"DPKG_ADMINDIR": str(tmp_path)}
    said = run(pip, "install", f"git+file://{repository}", status=1, env=env)
    assert "sudo apt-get install bazel-skylib libcsv-dev\n" in said


def test_pip_builds_it_from_git(repository, tmp_path):
    venv = new_venv(tmp_path / "venv")
    run(venv / "bin/pip", "install", "--no-compile", f"git+file://{repository}")
    check_streaming(venv)
    check_versions(venv / "bin")


def test_the_workspace_in_the_docs_builds_and_streams(repository, client, tmp_path):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (tmp_path / "headrace").symlink_to(repository)
    page = (ROOT / "docs/cpp.md").read_text()
    files = dict(re.findall(r"^`(\S+)`:\n\n```\w*\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    assert files.keys() == {"WORKSPACE", ".bazelrc", "BUILD", "main.cc"}
    for name, text in files.items():
        (workspace / name).write_text(text)

    bazel = ["bazel", "--batch", f"--output_base={tmp_path}/output"]
    quickly = ["--compilation_mode=fastbuild", "--disk_cache=~/.cache/headrace/bazel"]
    run(*bazel, "build", *quickly, "//:ramps", cwd=workspace)
    said = run(workspace / "bazel-bin/ramps", env={"HEADRACE_ADDRESS": client.address})
    assert said.splitlines() == [f"batch {i} ends in {i + 2}" for i in range(3)]
    with client.consumer("ramps", group="python") as consumer:
        expected = [np.arange(3, dtype=np.float32) + i for i in range(3)]
        np.testing.assert_array_equal([batch["x"] for batch in consumer], expected, strict=True)
