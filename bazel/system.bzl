"""One target for each system library, with the link flags that pkg-config gives."""

_ABSEIL = [
    "absl_btree",
    "absl_flat_hash_map",
    "absl_flat_hash_set",
    "absl_random_random",
    "absl_statusor",
    "absl_str_format",
    "absl_strings",
    "absl_synchronization",
    "absl_time",
]

_PACKAGES = {
    "absl": _ABSEIL,
    "absl_flags": ["absl_flags", "absl_flags_parse", "absl_flags_usage"],
    "cli11": ["CLI11"],
    "glog": ["libglog"],
    "grpc_shared": ["grpc++"],
    "gtest": ["gmock"],
    "gtest_main": ["gmock_main"],
    "isal": ["libisal"],
    "protobuf": ["protobuf"],
    "re2": ["re2"],
}

# libgrpc.so shares unique symbols with grpcio's own copy and crashes beside it,
# so gRPC is linked statically. Sanitizers need the shared one to tell its code
# from ours.
_GRPC_ARCHIVES = ["grpc++", "grpc", "gpr", "upb", "address_sorting"]

_GRPC_TARGETS = """
config_setting(name = "shared", define_values = {"grpc": "shared"})

alias(name = "grpc", actual = select({":shared": ":grpc_shared", "//conditions:default": ":grpc_static"}))

cc_library(
    name = "grpc_reflection",
    linkopts = select({":shared": ["-lgrpc++_reflection"], "//conditions:default": ["-l:libgrpc++_reflection.a"]}),
    deps = [":grpc", ":protobuf"],
)
"""

def _link_flags(ctx, packages, options = []):
    result = ctx.execute(["pkg-config", "--libs"] + options + packages)
    if result.return_code != 0:
        fail("A system library is missing; ./dev build installs it.\n" + result.stderr)
    flags = result.stdout.strip().split(" ")
    return {flag: None for flag in flags if flag.startswith(("-l", "-L", "-pthread"))}.keys()

def _library(name, flags):
    return "cc_library(name = %r, linkopts = %r)" % (name, ["-Wl,--as-needed"] + flags)

def _system_libraries_impl(ctx):
    lines = ['package(default_visibility = ["//visibility:public"])']
    lines += [_library(name, _link_flags(ctx, packages)) for name, packages in _PACKAGES.items()]
    archives = ["-l:lib%s.a" % name for name in _GRPC_ARCHIVES]
    others = [flag for flag in _link_flags(ctx, ["grpc++"], ["--static"]) if flag[2:] not in _GRPC_ARCHIVES]
    lines.append(_library("grpc_static", archives + others))
    ctx.file("BUILD", "\n".join(lines) + _GRPC_TARGETS)

system_libraries = repository_rule(implementation = _system_libraries_impl, local = True)
