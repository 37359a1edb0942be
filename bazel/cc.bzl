"""The C++ rules, with a precompiled header. Parsing the libraries is half of a build without it."""

# Tests, and the parsing and printing of commands, are dominated by compile time.
UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE", "-DHEADRACE_UNOPTIMISED"]

def _if_precompiling(values):
    return select({str(Label("//bazel:precompile")): values, "//conditions:default": []})

def _target(rule, optimised = True, copts = [], deps = [], **attributes):
    header = "optimised"
    if not optimised or native.package_name() == "client/cli":
        header = "unoptimised"
        copts = copts + UNOPTIMISED

    # The header would keep the visibility that it was compiled with.
    if "-fvisibility=default" not in copts:
        # Folding its templates with a file's own draws false -Warray-bounds from g++ 12.
        copts = copts + _if_precompiling(["-include", "bazel/%s.h" % header, "-fno-ipa-icf"])
        deps = deps + _if_precompiling([str(Label("//bazel:" + header))])
    rule(copts = copts, deps = deps, **attributes)

def cc_library(name, **attributes):
    _target(native.cc_library, name = name, **attributes)

def cc_binary(name, **attributes):
    _target(native.cc_binary, name = name, **attributes)

def cc_test(name, **attributes):
    _target(native.cc_test, name = name, optimised = False, **attributes)
