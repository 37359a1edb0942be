load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "kernel_details",
    srcs = ["kernel_details.cc"],
    hdrs = ["kernel_details.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "//server/proposals:csv_table",
        "//server/proposals:profile_files",
        "//server/proposals/trace:timeline",
        "@system//:absl",
    ],
)

cc_library(
    name = "read_ascend",
    srcs = ["read_ascend.cc"],
    hdrs = ["read_ascend.h"],
    deps = [
        ":kernel_details",
        ":step_times",
        "//server/proposals:profile",
        "//server/proposals:profile_files",
        "//server/proposals/summary:summarize",
        "//server/proposals/trace:file_rank",
        "@system//:absl",
    ],
)

cc_library(
    name = "step_times",
    srcs = ["step_times.cc"],
    hdrs = ["step_times.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "//server/proposals:csv_table",
        "//server/proposals:profile",
        "//server/proposals:profile_files",
        "@system//:absl",
    ],
)
