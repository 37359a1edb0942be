load("//bazel:cc.bzl", "cc_library")
load("//bazel:layers.bzl", "later_folders")

package(default_visibility = later_folders())

cc_library(
    name = "address",
    deps = [
        "//core/base:loopback",
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
    ],
)

cc_library(
    name = "database",
    deps = [
        "//core/base:status",
        "@system//:absl",
        "@system//:sqlite",
    ],
)

cc_library(
    name = "disk_space",
    deps = [
        "//core/base:units",
        "@system//:absl",
    ],
)

cc_library(
    name = "host",
    deps = [
        "//core/base:file",
        "//core/base:host_name",
        "//core/base:names",
        "//core/base:status",
        "//core/base:units",
        "@system//:absl",
        "@system//:glog",
    ],
)

cc_library(
    name = "listener",
    deps = [
        ":address",
        "//core/base:clock",
        "//core/base:file",
        "//core/base:status",
        "@system//:absl",
        "@system//:glog",
    ],
)

cc_library(
    name = "signals",
    deps = ["//core/base:file"],
)

cc_library(
    name = "stream_session",
    deps = [
        "//core/base:clock",
        "//core/wire:slice_codec",
        "@system//:absl",
    ],
)

cc_library(
    name = "socket_owners",
    deps = [
        ":address",
        "//core/base:file",
        "//core/base:mutex",
        "//core/base:status",
        "@system//:absl",
    ],
)

cc_library(name = "chain")

cc_library(
    name = "local_process",
    deps = [
        "//core/base:host_name",
        "//core/base:process",
        "//proto/headrace/v1:process",
    ],
)

cc_library(
    name = "headroom",
    deps = [
        "//core/base:units",
        "@system//:absl",
    ],
)
