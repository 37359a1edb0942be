load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "handover",
    srcs = ["handover.cc"],
    hdrs = ["handover.h"],
    deps = [
        "//core/base:file",
        "//core/base:status",
        "@system//:absl",
    ],
)
