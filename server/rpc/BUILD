load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//bazel:server_users"])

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

cc_proto(
    name = "health",
    root = ".",
    service = True,
)
