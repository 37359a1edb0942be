load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "statistics",
    srcs = ["statistics.cc"],
    hdrs = ["statistics.h"],
    deps = [
        ":totals",
        ":widen",
        "//core/tensor",
        "//proto/headrace/v1:dump_record",
    ],
)

cc_library(
    name = "totals",
    srcs = ["totals.cc"],
    hdrs = ["totals.h"],
    deps = ["@system//:hwy"],
)

cc_library(
    name = "widen",
    srcs = ["widen.cc"],
    hdrs = ["widen.h"],
    deps = [
        "//core/tensor:dtype",
        "@system//:hwy",
    ],
)
