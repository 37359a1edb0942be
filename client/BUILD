load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:client_users"])

cc_library(
    name = "await",
    hdrs = ["await.h"],
    deps = [
        ":connection",
        "//core/base:mutex",
        "@system//:absl",
    ],
)

cc_library(
    name = "batch",
    hdrs = ["batch.h"],
    deps = [
        "//client/device",
        "//core/tensor",
        "@system//:absl",
    ],
)

cc_library(
    name = "channel_guard",
    srcs = ["channel_guard.cc"],
    hdrs = ["channel_guard.h"],
    deps = [
        ":environment",
        "//core/base:file",
        "//core/base:names",
        "//proto/headrace/v1:channel",
        "@system//:absl",
    ],
)

cc_library(
    name = "client",
    srcs = [
        "client.cc",
        "client_jobs.cc",
    ],
    hdrs = ["client.h"],
    deps = [
        ":channel_guard",
        ":connection",
        ":consumer",
        ":credentials",
        ":environment",
        ":fork_guard",
        ":identity",
        ":job",
        ":options",
        ":producer",
        ":profile_stream",
        ":watch",
        "//client/device:backends",
        "//client/device:device_registry",
        "//client/job:rank_state",
        "//client/stream:pop_stream",
        "//client/stream:push_stream",
        "//core/base:host_name",
        "//core/base:names",
        "//core/base:status",
        "//core/settings:snapshot",
        "//core/wire:methods",
        "//core/wire:silent_daemons",
        "//proto/headrace/v1:channel",
        "//proto/headrace/v1:daemon",
        "//proto/headrace/v1:dump",
        "//proto/headrace/v1:proposal",
        "@system//:absl",
    ],
)

cc_library(
    name = "connection",
    srcs = ["connection.cc"],
    hdrs = ["connection.h"],
    deps = [
        ":credentials",
        ":fork_guard",
        ":long_wait",
        ":options",
        "//core/base:clock",
        "//core/base:mutex",
        "//core/base:status",
        "//core/rpc:dial",
        "//core/rpc:grpc_status",
        "@system//:absl",
        "@system//:glog",
        "@system//:grpc",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "consumer",
    srcs = ["consumer.cc"],
    hdrs = ["consumer.h"],
    deps = [
        ":batch",
        ":fork_guard",
        ":options",
        "//client/job:step_meter",
        "//client/stream:pop_stream",
        "//core/base:status",
        "//core/wire:position",
        "@system//:absl",
    ],
)

cc_library(
    name = "credentials",
    srcs = ["credentials.cc"],
    hdrs = ["credentials.h"],
    deps = [
        ":environment",
        ":options",
        "//core/base:status",
        "//core/base:text_file",
        "//core/rpc:dial",
        "@system//:absl",
    ],
)

cc_library(
    name = "environment",
    hdrs = ["environment.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
    ],
)

cc_library(
    name = "fan_out",
    srcs = ["fan_out.cc"],
    hdrs = ["fan_out.h"],
    deps = [
        ":client",
        ":fan_out_producer",
        ":fork_guard",
        "//client/fan_out:crew",
        "//client/fan_out:dealer",
        "//client/fan_out:shares",
        "//core/base:status",
        "@system//:absl",
        "@system//:glog",
    ],
)

cc_library(
    name = "fan_out_producer",
    srcs = ["fan_out_producer.cc"],
    hdrs = ["fan_out_producer.h"],
    deps = [
        ":fork_guard",
        ":options",
        "//client/fan_out:dealer",
        "//core/base:status",
        "//core/tensor",
        "@system//:absl",
    ],
)

cc_library(
    name = "fork_guard",
    srcs = ["fork_guard.cc"],
    hdrs = ["fork_guard.h"],
    deps = [
        "//core/base:file",
        "//core/rpc:dial",
        "@system//:absl",
    ],
)

cc_library(
    name = "identity",
    srcs = ["identity.cc"],
    hdrs = ["identity.h"],
    deps = [
        "//core/base:host_name",
        "@system//:absl",
    ],
)

cc_library(
    name = "job",
    srcs = ["job.cc"],
    hdrs = ["job.h"],
    deps = [
        ":fork_guard",
        "//client/job:dump_value",
        "//client/job:rank_state",
        "//core/dump:rule",
        "//core/operator",
        "//core/passes:pass_table",
        "//proto/headrace/v1:job",
        "@system//:absl",
    ],
)

cc_library(
    name = "long_wait",
    hdrs = ["long_wait.h"],
    deps = ["//core/base:clock"],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = [
        "//core/base:units",
        "@system//:absl",
    ],
)

cc_library(
    name = "producer",
    srcs = ["producer.cc"],
    hdrs = ["producer.h"],
    deps = [
        ":fork_guard",
        ":options",
        ":reservation",
        "//client/stream:push_stream",
        "//core/base:names",
        "//core/base:status",
        "//core/tensor",
        "@system//:absl",
    ],
)

cc_library(
    name = "profile_stream",
    srcs = ["profile_stream.cc"],
    hdrs = ["profile_stream.h"],
    deps = [
        ":connection",
        ":fork_guard",
        "//core/base:file",
        "//core/base:status",
        "//core/rpc:grpc_status",
        "//core/wire:slice_codec",
        "//core/wire:text",
        "//core/wire:timestamp",
        "//proto/headrace/v1:proposal",
        "@system//:absl",
        "@system//:grpc",
    ],
)

cc_library(
    name = "reservation",
    srcs = ["reservation.cc"],
    hdrs = ["reservation.h"],
    deps = [
        ":fork_guard",
        "//client/stream:push_stream",
        "//core/base:status",
        "//core/tensor",
        "@system//:absl",
    ],
)

cc_library(
    name = "watch",
    srcs = ["watch.cc"],
    hdrs = ["watch.h"],
    deps = [
        ":await",
        ":fork_guard",
        "//client/stream:stream_driver",
        "//core/base:status",
        "//proto/headrace/v1:job",
        "//proto/headrace/v1:pass",
        "@system//:absl",
    ],
)
