load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:client_users"])

cc_library(
    name = "crew",
    srcs = ["crew.cc"],
    hdrs = ["crew.h"],
    deps = [
        "//client:connection",
        "//client:options",
        "//core/base:mutex",
        "//core/base:status",
        "@system//:absl",
    ],
)

cc_library(
    name = "dealer",
    srcs = ["dealer.cc"],
    hdrs = ["dealer.h"],
    deps = [
        ":crew",
        ":shares",
        "//client:connection",
        "//client/stream:buffer_pool",
        "//client/stream:push_stream",
        "//core/base:mutex",
        "//core/base:names",
        "//core/base:status",
        "//core/wire:batch_header",
        "@system//:absl",
    ],
)

cc_library(
    name = "shares",
    srcs = ["shares.cc"],
    hdrs = ["shares.h"],
    deps = [
        "//client",
        "//client:connection",
        "//client:long_wait",
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
    ],
)
