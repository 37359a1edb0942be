package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "feeding",
    srcs = ["feeding.cc"],
    hdrs = ["feeding.h"],
    deps = [
        ":live",
        "//core/base:names",
        "//server/proposals:proposer",
        "@system//:absl",
    ],
)

cc_library(
    name = "live",
    hdrs = ["live.h"],
)

cc_library(
    name = "read_live",
    srcs = ["read_live.cc"],
    hdrs = ["read_live.h"],
    deps = [
        ":live",
        "//server/activity:channel_history",
        "//server/jobs:rank_table",
        "//server/proposals:profile",
        "@system//:absl",
    ],
)
