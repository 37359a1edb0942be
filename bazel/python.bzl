"""The headers of Python and NumPy, and nanobind, from $HEADRACE_PYTHON or the project's .venv."""

_LOCATE = """
import nanobind, numpy, os, sysconfig
print(sysconfig.get_path("include"), numpy.get_include(), os.path.dirname(nanobind.__file__), sep="\\n")
"""

_BUILD = """
package(default_visibility = ["//visibility:public"])

cc_library(name = "headers", hdrs = glob(["python/**/*.h"]), includes = ["python"])

cc_library(name = "numpy", hdrs = glob(["numpy/**/*.h"]), includes = ["numpy"], deps = [":headers"])

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob(["nanobind/include/**/*.h"]),
    textual_hdrs = glob(["nanobind/src/*", "nanobind/ext/**/*.h"]),
    copts = ["-w", "-fno-strict-aliasing"],
    includes = ["nanobind/include", "nanobind/ext/robin_map/include"],
    deps = [":headers"],
)
"""

def _python_libraries_impl(ctx):
    checkout = ctx.path(Label("//:WORKSPACE")).dirname
    python = ctx.os.environ.get("HEADRACE_PYTHON", "%s/.venv/bin/python" % checkout)
    result = ctx.execute([python, "-c", _LOCATE])
    if result.return_code != 0:
        fail("The Python module needs nanobind and NumPy in %s; ./dev build installs them in .venv.\n%s" % (python, result.stderr))
    for name, folder in zip(["python", "numpy", "nanobind"], result.stdout.splitlines()):
        ctx.symlink(folder, name)
    ctx.file("BUILD", _BUILD)

python_libraries = repository_rule(
    implementation = _python_libraries_impl,
    environ = ["HEADRACE_PYTHON"],
    local = True,
)
