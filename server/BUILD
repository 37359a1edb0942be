load("//bazel:cc.bzl", "cc_binary")
load("//bazel:layers.bzl", "later_folders")

package(default_visibility = later_folders())

cc_binary(
    name = "headraced",
    srcs = ["main.cc"],
    deps = [
        "//core/base:process",
        "//core/base:status",
        "//core/base:units",
        "//core/base:version",
        "//core/rpc:grpc_setup",
        "//server/access:local_users",
        "//server/api",
        "//server/api:features",
        "//server/base:headroom",
        "//server/base:host",
        "//server/base:signals",
        "//server/flags:analysis_flags",
        "//server/flags:daemon_flags",
        "//server/flags:fleet_flags",
        "//server/flags:store_flags",
        "//server/flags:usage",
        "//server/http:http_server",
        "//server/metrics",
        "//server/proposals/advisor:analysis_child",
        "//server/proposals/proposers",
        "//server/rpc:handover_server",
        "//server/rpc:rpc_server",
        "@system//:absl",
        "@system//:absl_flags",
        "@system//:glog",
    ],
)
