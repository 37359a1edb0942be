"""A rank in this process, its rule as set from the CLI, and the files that come of it."""

import json
from pathlib import Path

import numpy as np

ROLES = {1: "input", 2: "output", 3: "parameter"}


class LiveJob:
    def __init__(self, job, cli, record_pb):
        self.job = job
        self._cli = cli
        self._pb = record_pb

    def status(self):
        """The answer comes from the rank, which has then received every earlier change."""
        return json.loads(self._cli("dump", "status", self.job.name, "--json"))

    def set(self, *flags):
        """Sets a rule, and takes the step boundary at which it applies."""
        self._cli("dump", "set", self.job.name, *flags)
        self.status()
        self.job.step()

    def progress(self):
        self.job.flush()
        return self.job.status()["dump"]

    def records(self, step="*"):
        """(folder, record) for all that has been dumped."""
        self.job.flush()
        folder = Path(self.status()["dump_dir"]) / self.job.name
        for index in sorted(folder.glob(f"*/rank_*/*/0/{step}/records.pb")):
            for record in self._pb.DumpIndex.FromString(index.read_bytes()).records:
                yield index.parent, record

    def tensors(self, step="*"):
        """By names such as "fc output 0", "fc parameter weight" or "fc input 0 gradient"."""
        found = {}
        for folder, record in self.records(step):
            place = record.place
            name = f"{place.op} {ROLES[place.role]} {place.label or place.slot}"
            name += " gradient" if place.gradient else ""
            assert name not in found
            found[name] = np.load(folder / record.file) if record.file else record.statistics
        return found
