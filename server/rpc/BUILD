load("//bazel:cc.bzl", "cc_library")
load("//bazel:layers.bzl", "later_folders")

package(default_visibility = later_folders())

cc_library(
    name = "blocking_call",
    deps = [
        ":gatekeeper",
        ":watchdog",
        "//core/base:status",
        "//core/rpc:byte_buffer",
        "//core/wire:methods",
        "//server/api",
        "@system//:absl",
        "@system//:grpc",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "gatekeeper",
    deps = [
        "//core/base:clock",
        "//core/base:status",
        "//core/rpc:grpc_status",
        "//server/access:call_limit",
        "//server/access:local_users",
        "//server/access:policy",
        "//server/access:tokens",
        "//server/api",
        "@system//:absl",
        "@system//:grpc",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "handover_server",
    deps = [
        ":links",
        "//core/base:file",
        "//core/base:status",
        "//core/shm:handover",
        "//server/access:local_users",
        "//server/channel:tickets",
        "@system//:absl",
    ],
)

cc_library(
    name = "reflection_limit",
    deps = [
        ":watchdog",
        "//server/access:call_limit",
        "@system//:grpc",
    ],
)

cc_library(
    name = "rpc_server",
    deps = [
        ":links",
        ":reflection_limit",
        ":services",
        ":tls_credentials",
        "//core/base:clock",
        "//core/rpc:grpc_setup",
        "//server/access:certificates",
        "//server/access:local_users",
        "//server/access:tokens",
        "//server/api",
        "//server/api:features",
        "//server/base:listener",
        "@system//:absl",
        "@system//:grpc",
        "@system//:grpc_reflection",
    ],
)

cc_library(
    name = "services",
    deps = [
        ":blocking_call",
        ":gatekeeper",
        ":recent_calls",
        ":stream_loop",
        ":watchdog",
        "//core/base:status",
        "//core/rpc:grpc_status",
        "//core/wire:methods",
        "//server/access:call_limit",
        "//server/api",
        "@system//:absl",
        "@system//:grpc",
    ],
)

cc_library(
    name = "stream_loop",
    deps = [
        ":gatekeeper",
        ":links",
        "//core/base:life_cycle",
        "//core/base:status",
        "//core/rpc:byte_buffer",
        "//core/rpc:grpc_status",
        "//core/rpc:waker",
        "//core/wire:methods",
        "//proto/headrace/v1:channel",
        "//server/base:headroom",
        "//server/base:stream_session",
        "@system//:absl",
        "@system//:grpc",
    ],
)

cc_library(
    name = "tls_credentials",
    deps = [
        "//server/access:certificates",
        "@system//:grpc",
    ],
)

cc_library(
    name = "watchdog",
    deps = [
        "//core/base:mutex",
        "@system//:glog",
        "@system//:grpc",
    ],
)

cc_library(
    name = "recent_calls",
    deps = [
        "//core/base:clock",
        "//core/base:mutex",
        "//core/base:units",
        "@system//:absl",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "bulk_offer",
    deps = [
        "//core/link:bulk_link",
        "//core/link:poll_loop",
        "//server/access:certificates",
    ],
)

cc_library(
    name = "link_session",
    deps = [
        "//core/base:status",
        "//core/link:poll_loop",
        "//server/base:headroom",
        "//server/base:stream_session",
        "@system//:absl",
    ],
)

cc_library(
    name = "links",
    deps = [
        ":bulk_offer",
        ":link_session",
        "//core/base:clock",
        "//core/base:names",
        "//core/base:process",
        "//core/base:status",
        "//core/link:striped_link",
        "//core/shm:handover",
        "//core/shm:ring_pair",
        "@system//:absl",
    ],
)
