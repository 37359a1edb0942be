"""Local stand-ins for the rule sets that Bazel would download on first use."""

def _forwarding_rules_impl(ctx):
    macros = [
        "def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(rule)
        for rule in ctx.attr.rules
    ]
    ctx.file("BUILD")
    ctx.file(ctx.attr.package + "/BUILD")
    ctx.file(ctx.attr.package + "/defs.bzl", "\n".join(macros))

_forwarding_rules = repository_rule(
    implementation = _forwarding_rules_impl,
    attrs = {"package": attr.string(), "rules": attr.string_list()},
)

def _no_coverage_impl(ctx):
    ctx.file("BUILD", "\n".join([
        'filegroup(name = "%s", visibility = ["//visibility:public"])' % name
        for name in ["coverage_report_generator", "lcov_merger"]
    ]))

_no_coverage = repository_rule(implementation = _no_coverage_impl)

# buildifier: disable=unnamed-macro
def offline_rule_sets():
    """Declares the repositories that Bazel's built-in tools load."""
    _forwarding_rules(
        name = "rules_cc",
        package = "cc",
        rules = ["cc_" + kind for kind in "binary import library test toolchain toolchain_suite".split(" ")],
    )
    _forwarding_rules(
        name = "rules_python",
        package = "python",
        rules = ["py_" + kind for kind in "binary library runtime test".split(" ")],
    )

    # Bazel 7 ships its own rules_java and needs the real one.
    if native.bazel_version < "7":
        _forwarding_rules(
            name = "rules_java",
            package = "java",
            rules = ["java_" + kind for kind in "binary import library runtime test toolchain".split(" ")],
        )
    _no_coverage(name = "remote_coverage_tools")
    native.local_repository(name = "bazel_skylib", path = "/usr/share/bazel/tools/skylib")
