package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
    ],
)

cc_library(
    name = "database",
    srcs = ["database.cc"],
    hdrs = ["database.h"],
    deps = [
        "//core/base:status",
        "@system//:absl",
        "@system//:sqlite",
    ],
)

cc_library(
    name = "disk_space",
    hdrs = ["disk_space.h"],
    deps = [
        "//core/base:units",
        "@system//:absl",
    ],
)

cc_library(
    name = "features",
    srcs = ["features.cc"],
    hdrs = ["features.h"],
    deps = [
        "//core/base:file",
        "//core/base:status",
        "//server/activity:channel_history",
        "//server/channel:registry",
        "//server/dump:dump_control",
        "//server/jobs",
        "//server/passes:pass_control",
        "//server/proposals:advisor",
        "//server/settings",
        "//server/settings:sqlite_store",
        "@system//:absl",
    ],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    deps = [
        "//core/base:file",
        "//core/base:status",
        "//core/base:units",
        "@system//:absl",
    ],
)

cc_binary(
    name = "headraced",
    srcs = ["main.cc"],
    # Abseil's shared library knows a bool flag by the address of a symbol.
    copts = ["-fvisibility=default"],
    deps = [
        ":features",
        ":host",
        "//core/base:status",
        "//core/base:units",
        "//core/base:version",
        "//server/http:http_server",
        "//server/proposals/proposers",
        "//server/rpc:handover_server",
        "//server/rpc:rpc_server",
        "@system//:absl",
        "@system//:absl_flags",
        "@system//:glog",
    ],
)

cc_library(
    name = "stream_session",
    hdrs = ["stream_session.h"],
    deps = [
        "//core/base:clock",
        "//core/wire:slice_codec",
        "@system//:absl",
    ],
)
