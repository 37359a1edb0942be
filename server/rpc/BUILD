load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "channel_service",
    srcs = ["channel_service.cc"],
    hdrs = ["channel_service.h"],
    deps = [
        ":reply",
        ":stream_loop",
        "//core/rpc:grpc_status",
        "//proto/headrace/v1:channel_grpc",
        "//server/channel:pop_session",
        "//server/channel:push_session",
        "//server/channel:registry",
    ],
)

cc_library(
    name = "daemon_service",
    hdrs = ["daemon_service.h"],
    deps = [
        "//core/base:version",
        "//proto/headrace/v1:daemon_grpc",
        "//server/channel:registry",
    ],
)

cc_library(
    name = "dump_service",
    srcs = ["dump_service.cc"],
    hdrs = ["dump_service.h"],
    deps = [
        ":reply",
        "//core/base:status",
        "//core/rpc:byte_buffer",
        "//proto/headrace/v1:dump_grpc",
        "//server:features",
        "//server/dump:upload",
    ],
)

cc_library(
    name = "handover_server",
    srcs = ["handover_server.cc"],
    hdrs = ["handover_server.h"],
    deps = [
        "//core/base:file",
        "//core/base:status",
        "//core/shm:handover",
        "//server/channel:tickets",
        "@system//:absl",
    ],
)

cc_library(
    name = "health_service",
    srcs = ["health_service.cc"],
    hdrs = ["health_service.h"],
    deps = [
        ":health_grpc",
        "//core/base:names",
        "//core/rpc:grpc_status",
        "//server/channel:registry",
    ],
)

cc_library(
    name = "job_service",
    srcs = ["job_service.cc"],
    hdrs = ["job_service.h"],
    deps = [
        ":reply",
        ":stream_loop",
        ":watches",
        "//proto/headrace/v1:job_grpc",
        "//server/dump:dump_control",
        "//server/jobs",
        "//server/jobs:rank_session",
    ],
)

cc_library(
    name = "pass_service",
    hdrs = ["pass_service.h"],
    deps = [
        ":reply",
        ":watches",
        "//proto/headrace/v1:pass_grpc",
        "//server/passes:pass_control",
    ],
)

cc_library(
    name = "proposal_service",
    hdrs = ["proposal_service.h"],
    deps = [
        ":reply",
        "//proto/headrace/v1:proposal_grpc",
        "//server/proposals:advisor",
    ],
)

cc_library(
    name = "reply",
    hdrs = ["reply.h"],
    deps = [
        "//core/rpc:grpc_status",
        "@system//:absl",
        "@system//:grpc",
    ],
)

cc_library(
    name = "rpc_server",
    srcs = ["rpc_server.cc"],
    hdrs = ["rpc_server.h"],
    deps = [
        ":channel_service",
        ":daemon_service",
        ":dump_service",
        ":health_service",
        ":job_service",
        ":pass_service",
        ":proposal_service",
        "//core/base:clock",
        "//core/rpc:grpc_setup",
        "//server:address",
        "//server:features",
        "@system//:absl",
        "@system//:grpc",
        "@system//:grpc_reflection",
    ],
)

cc_library(
    name = "stream_loop",
    srcs = ["stream_loop.cc"],
    hdrs = ["stream_loop.h"],
    deps = [
        "//core/base:status",
        "//core/rpc:byte_buffer",
        "//core/rpc:grpc_status",
        "//core/rpc:waker",
        "//server:stream_session",
        "@system//:absl",
        "@system//:grpc",
    ],
)

cc_library(
    name = "watches",
    hdrs = ["watches.h"],
    deps = [
        ":reply",
        "//core/base:names",
        "//core/base:status",
        "//server/settings:watcher",
        "@system//:absl",
        "@system//:grpc",
    ],
)

cc_proto(
    name = "health",
    root = ".",
    service = True,
)
