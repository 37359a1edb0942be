load("//bazel:cc.bzl", "cc_library")
load("//bazel:layers.bzl", "later_folders")

package(default_visibility = later_folders())

cc_library(
    name = "caller",
    deps = ["@system//:absl"],
)

cc_library(
    name = "certificates",
    deps = [
        "//core/base:file",
        "//core/base:mutex",
        "//core/base:status",
        "@system//:absl",
        "@system//:glog",
        "@system//:openssl",
    ],
)

cc_library(
    name = "policy",
    deps = [
        ":caller",
        "//core/base:names",
        "//core/base:status",
        "//core/settings:snapshot",
        "@system//:absl",
        "@system//:protobuf",
        "@system//:re2",
    ],
)

cc_library(
    name = "call_limit",
    deps = [
        ":caller",
        "//core/base:mutex",
        "//core/base:names",
        "@system//:absl",
    ],
)

cc_library(
    name = "token_file",
    deps = [
        ":caller",
        "//core/base:names",
        "//core/base:status",
        "//core/base:text_file",
        "//core/rpc:token_digest",
        "@system//:absl",
        "@system//:openssl",
        "@system//:re2",
    ],
)

cc_library(
    name = "tokens",
    deps = [
        ":caller",
        ":token_file",
        "//core/base:mutex",
        "//core/base:status",
        "//core/base:text_file",
        "//core/base:units",
        "@system//:absl",
        "@system//:openssl",
    ],
)

cc_library(
    name = "group_members",
    deps = [
        "//core/base:clock",
        "//core/base:mutex",
    ],
)

cc_library(
    name = "local_users",
    deps = [
        ":group_members",
        "//core/base:clock",
        "//core/base:mutex",
        "//server/base:socket_owners",
        "@system//:absl",
    ],
)
