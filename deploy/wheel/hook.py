"""Hatchling's build hook: adds the C++ programs and module to the wheel."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each output of Bazel, and its place in the wheel.
OUTPUTS = {
    "server/headraced": "headrace/bin/headraced",
    "client/cli/headrace": "headrace/bin/headrace",
    "client/python/_native.so": "headrace/_native.so",
}


class BazelHook(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        pins: list[str] = self.metadata.config["dependency-groups"]["build"]
        return [pin for pin in pins if pin.startswith(("nanobind", "numpy"))]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("Headrace has no editable install. ./dev build makes one, in .venv.")
        self._scratch = tempfile.TemporaryDirectory(prefix="headrace-wheel-")
        scratch = Path(self._scratch.name)
        built = Path(os.environ.get("HEADRACE_BAZEL_BIN") or self._build(scratch / "bazel"))
        files = {str(built / output): place for output, place in OUTPUTS.items()}
        notices = scratch / "THIRD_PARTY"
        with notices.open("w") as text:
            script = Path(self.root, "deploy/notices.py")
            subprocess.run([sys.executable, script, "--wheel", *files], stdout=text, check=True)
        build_data["force_include"].update(files)
        build_data["extra_metadata"][str(notices)] = notices.name
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _build(self, output_base: Path) -> Path:
        """pip deletes its checkout, so this leaves neither a server nor outputs behind."""
        _require_packages(Path(self.root, "bazel/packages.txt").read_text().split())
        targets = ["//" + ":".join(output.rsplit("/", 1)) for output in OUTPUTS]
        bazel = ["bazel", "--batch", f"--output_base={output_base}"]
        subprocess.run(
            [*bazel, "build", "--symlink_prefix=/", *targets],
            cwd=self.root,
            env={**os.environ, "HEADRACE_PYTHON": sys.executable},
            check=True,
        )
        return next(output_base.glob("execroot/headrace/bazel-out/*-opt/bin"))


def _require_packages(wanted: list[str]) -> None:
    if shutil.which("dpkg-query") is None:
        sys.exit("Headrace is built on Debian 12. Build a wheel there; see docs/install.md.")
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n"]
    states = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    if missing := [package for package in wanted if f"{package} installed" not in states]:
        sys.exit(
            "Headrace cannot be built without some system packages. Install them first:\n"
            f"  sudo apt-get install {' '.join(missing)}"
        )
