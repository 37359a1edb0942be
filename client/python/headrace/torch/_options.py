"""A job's pass switches, for torch.compile."""

from typing import Any

from headrace.job import Job

_PREFIX = "inductor."


def compile_options(job: Job) -> dict[str, Any]:
    """Returns `options` for `torch.compile`, and reports them as what this rank compiled with.

    It holds only the switches that are set, so the others stay at PyTorch's own defaults. They
    hold for that compiled model's lazy compilations and recompilations too. Once
    `job.recompile_due()`, call `torch.compile` again with fresh options.
    """
    from torch._inductor import config  # Slow to import, and of no use to an eager job.

    known = config.get_config_copy()
    names = (each["info"]["name"] for each in job.passes())
    unsupported = [name for name in names if name.removeprefix(_PREFIX) not in known]
    switches = job.switches_for_compiler("inductor", unsupported=unsupported)
    return {name.removeprefix(_PREFIX): enabled for name, enabled in switches.items()}
