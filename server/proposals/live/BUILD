package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "channel_history",
    srcs = ["channel_history.cc"],
    hdrs = ["channel_history.h"],
    deps = [
        ":live",
        "//core/base:mutex",
        "//proto/headrace/v1:channel",
        "//server/channel:registry",
    ],
)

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
        ":channel_history",
        "//server/jobs:rank_table",
        "//server/proposals:profile",
        "@system//:absl",
    ],
)
