load("//bazel:cc.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//bazel:client_users"])

cc_library(
    name = "arrays",
    srcs = ["arrays.cc"],
    hdrs = ["arrays.h"],
    deps = [
        ":gil",
        "//client:fork_guard",
        "//client/device",
        "//client/device:device_registry",
        "//core/base:names",
        "//core/base:status",
        "//core/tensor",
        "//core/tensor:strings",
        "@python//:nanobind",
        "@python//:numpy",
        "@system//:absl",
    ],
)

cc_library(
    name = "client_options",
    hdrs = ["client_options.h"],
    deps = [
        ":gil",
        "//client:options",
    ],
)

cc_library(
    name = "device_array",
    srcs = ["device_array.cc"],
    hdrs = ["device_array.h"],
    deps = [
        ":arrays",
        ":gil",
        "//client/device",
        "//core/tensor",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "dumps",
    srcs = ["dumps.cc"],
    hdrs = ["dumps.h"],
    deps = [
        ":gil",
        ":messages",
        "//client/dumps:compare",
        "//client/dumps:fetch",
        "//core/base:clock",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "fan_out",
    srcs = ["fan_out.cc"],
    hdrs = ["fan_out.h"],
    deps = [
        ":client_options",
        ":gil",
        ":messages",
        ":streams",
        "//client:fan_out",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "gil",
    srcs = ["gil.cc"],
    hdrs = ["gil.h"],
    deps = [
        "//core/base:status",
        "@python//:nanobind",
        "@system//:absl",
    ],
)

cc_library(
    name = "job",
    srcs = ["job.cc"],
    hdrs = ["job.h"],
    deps = [
        ":arrays",
        ":gil",
        ":messages",
        "//client",
        "//client:job",
        "//client:watch",
        "//core/dump:rule",
        "//core/statistics",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    deps = [
        ":gil",
        "@python//:nanobind",
        "@system//:protobuf",
    ],
)

cc_binary(
    name = "_native.so",
    srcs = ["module.cc"],
    linkopts = [
        "-Wl,--exclude-libs,ALL",
        "-Wl,-Bsymbolic",
    ],
    linkshared = True,
    deps = [
        ":arrays",
        ":client_options",
        ":device_array",
        ":dumps",
        ":fan_out",
        ":gil",
        ":job",
        ":messages",
        ":operators",
        ":proposals",
        ":reservation",
        ":rules",
        ":streams",
        "//client",
        "//core/base:names",
        "//core/base:version",
        "//core/wire:methods",
        "//proto/headrace/v1:fleet",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "operators",
    srcs = ["operators.cc"],
    hdrs = ["operators.h"],
    deps = [
        ":gil",
        ":messages",
        "//client",
        "//core/operator",
        "//proto/headrace/v1:job",
        "@python//:nanobind",
        "@system//:absl",
    ],
)

cc_library(
    name = "proposals",
    srcs = ["proposals.cc"],
    hdrs = ["proposals.h"],
    deps = [
        ":gil",
        ":messages",
        "//client",
        "@python//:nanobind",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "reservation",
    srcs = ["reservation.cc"],
    hdrs = ["reservation.h"],
    deps = [
        ":arrays",
        ":gil",
        "//client:producer",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "rules",
    srcs = ["rules.cc"],
    hdrs = ["rules.h"],
    deps = [
        ":gil",
        ":messages",
        "//core/base:names",
        "//core/base:units",
        "//core/dump:rule_export",
        "//core/dump:rule_spec",
        "@python//:nanobind",
        "@system//:absl",
    ],
)

cc_library(
    name = "streams",
    hdrs = ["streams.h"],
    deps = [
        ":arrays",
        ":gil",
        "//client:options",
        "@python//:nanobind",
        "@system//:absl",
    ],
)
