load(":cc.bzl", "UNOPTIMISED")
load(":precompiled.bzl", "precompiled_header")

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "precompile",
    define_values = {"precompile": "yes"},
)

precompiled_header(
    name = "optimised",
    src = "common.h",
)

precompiled_header(
    name = "unoptimised",
    src = "common.h",
    copts = UNOPTIMISED,
)

# Imports run one way: proto <- core <- server and client, which never import each other.

package_group(
    name = "server_users",
    packages = [
        "//server/...",
        "//tests/...",
    ],
)

package_group(
    name = "client_users",
    packages = [
        "-//core/...",
        "-//proto/...",
        "-//server/...",
        "//...",
    ],
)
