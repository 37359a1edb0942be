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
    "benchmark": ["benchmark"],
    "cli11": ["CLI11"],
    "glog": ["libglog"],
    "grpc_shared": ["grpc++"],
    "gtest": ["gmock"],
    "gtest_main": ["gmock_main"],
    "httplib": ["cpp-httplib"],
    "hwy": ["libhwy"],
    "isal": ["libisal"],
    "json": ["nlohmann_json"],
    "openssl": ["openssl"],
    "prometheus": ["prometheus-cpp-core"],
    "protobuf": ["protobuf"],
    "re2": ["re2"],
    "simdjson": ["simdjson"],
    "sqlite": ["sqlite3"],
    "zlib": ["zlib"],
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

def _flags(ctx, arguments, prefixes):
    result = ctx.execute(["pkg-config"] + arguments)
    if result.return_code != 0:
        fail("A system library is missing. Install the Debian packages in Headrace's bazel/packages.txt.\n" + result.stderr)
    return {flag: None for flag in result.stdout.strip().split(" ") if flag.startswith(prefixes)}.keys()

def _link_flags(ctx, arguments):
    return _flags(ctx, ["--libs"] + arguments, ("-l", "-L", "-pthread"))

def _library(name, flags, defines = []):
    return "cc_library(name = %r, defines = %r, linkopts = %r)" % (name, defines, ["-Wl,--as-needed"] + flags)

def _system_libraries_impl(ctx):
    lines = ['package(default_visibility = ["//visibility:public"])']
    for name, packages in _PACKAGES.items():
        # The layout of these libraries' classes depends on the options that they were built with.
        defines = [flag[2:] for flag in _flags(ctx, ["--cflags"] + packages, ("-DCPPHTTPLIB", "-DSIMDJSON"))]
        lines.append(_library(name, _link_flags(ctx, packages), defines))

    # It has no pkg-config file.
    lines.append(_library("csv", ["-lcsv"]))
    archives = ["-l:lib%s.a" % name for name in _GRPC_ARCHIVES]
    others = [flag for flag in _link_flags(ctx, ["--static", "grpc++"]) if flag[2:] not in _GRPC_ARCHIVES]
    lines.append(_library("grpc_static", archives + others))
    ctx.file("BUILD", "\n".join(lines) + _GRPC_TARGETS)

system_libraries = repository_rule(implementation = _system_libraries_impl, local = True)
