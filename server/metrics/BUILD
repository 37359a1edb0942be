load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "channel_metrics",
    srcs = ["channel_metrics.cc"],
    hdrs = ["channel_metrics.h"],
    deps = [
        ":sheet",
        "//proto/headrace/v1:channel",
        "//server/access:caller",
        "//server/channel:registry",
    ],
)

cc_library(
    name = "job_metrics",
    srcs = ["job_metrics.cc"],
    hdrs = ["job_metrics.h"],
    deps = [
        ":sheet",
        "//core/settings:snapshot",
        "//proto/headrace/v1:job",
        "//server:features",
        "//server/access:caller",
        "@system//:absl",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":channel_metrics",
        ":job_metrics",
        ":proposal_metrics",
        ":sheet",
        "//core/base:clock",
        "//core/base:file",
        "//core/base:version",
        "//server:features",
        "//server:host",
        "//server/access:caller",
        "//server/access:certificates",
        "@system//:absl",
        "@system//:openssl",
        "@system//:prometheus",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "proposal_metrics",
    srcs = ["proposal_metrics.cc"],
    hdrs = ["proposal_metrics.h"],
    deps = [
        ":job_metrics",
        ":sheet",
        "//core/base:clock",
        "//core/base:mutex",
        "//proto/headrace/v1:job",
        "//proto/headrace/v1:proposal",
        "//server/proposals:advisor",
    ],
)

cc_library(
    name = "sheet",
    srcs = ["sheet.cc"],
    hdrs = ["sheet.h"],
    deps = [
        "@system//:absl",
        "@system//:prometheus",
        "@system//:protobuf",
    ],
)
