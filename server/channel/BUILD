load("//bazel:cc.bzl", "cc_library")
load("//bazel:layers.bzl", "later_folders")
load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = later_folders())

cc_library(
    name = "amount",
)

cc_library(
    name = "arena",
    deps = [
        "//core/base:file",
        "//core/base:mutex",
        "//core/base:process",
        "//core/base:status",
        "//core/wire:batch_header",
        "//server/base:headroom",
        "//server/base:host",
        "@system//:absl",
    ],
)

cc_library(
    name = "channel",
    srcs = [
        "channel.cc",
        "channel_log.cc",
    ],
    hdrs = ["channel.h"],
    deps = [
        ":admission",
        ":ballot",
        ":log",
        ":member",
        ":options",
        ":overhead",
        ":payload",
        ":queue",
        ":wait_meter",
        "//core/base:mutex",
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
        "@system//:glog",
    ],
)

cc_library(
    name = "channel_session",
    deps = [
        ":channel",
        ":registry",
        "//core/base:names",
        "//core/base:status",
        "//server/base:stream_session",
    ],
)

cc_library(
    name = "group",
    deps = [
        ":crowd",
        ":ledger",
        ":options",
        ":reader",
        "//core/base:status",
        "@system//:absl",
    ],
)

cc_library(
    name = "leases",
    deps = [
        ":arena",
        "@system//:absl",
    ],
)

cc_library(
    name = "ledger",
    deps = [
        ":amount",
        ":round_map",
        "//core/wire:position",
        "@system//:absl",
    ],
)

cc_library(
    name = "log",
    deps = [
        ":log_files",
        ":log_format",
        "//core/base:units",
        "@system//:absl",
    ],
)

cc_library(
    name = "log_format",
    deps = [
        ":options",
        ":stored",
        "//core/base:status",
        "//core/base:units",
        "//core/wire:batch_header",
        "//core/wire:data_state",
        "//core/wire:position",
        "//core/wire:span_reader",
        "@system//:absl",
        "@system//:isal",
    ],
)

cc_library(
    name = "options",
    deps = [
        "//core/base:names",
        "//core/base:status",
        "//core/base:units",
        "//core/wire:channel_size",
        "//proto/headrace/v1:channel",
        "@system//:absl",
    ],
)

cc_library(
    name = "payload",
    deps = [
        ":arena",
        ":log_files",
        "//core/wire:batch_header",
    ],
)

cc_library(
    name = "pop_session",
    srcs = [
        "pop_attach.cc",
        "pop_load.cc",
        "pop_responses.cc",
        "pop_session.cc",
    ],
    hdrs = ["pop_session.h"],
    deps = [
        ":channel_session",
        ":leases",
        ":options",
        "//core/wire:arena_message",
        "@system//:glog",
    ],
)

cc_library(
    name = "push_session",
    srcs = [
        "push_requests.cc",
        "push_responses.cc",
        "push_session.cc",
    ],
    hdrs = ["push_session.h"],
    deps = [
        ":channel_session",
        ":idle_meter",
        ":options",
        "//core/base:life_cycle",
        "//core/tensor:strings",
        "//core/wire:arena_message",
        "//core/wire:stack_text",
        "//core/wire:text",
        "@system//:glog",
    ],
)

cc_library(
    name = "queue",
    srcs = [
        "queue.cc",
        "queue_load.cc",
        "queue_rounds.cc",
        "queue_state.cc",
    ],
    hdrs = ["queue.h"],
    deps = [
        ":group",
        ":options",
        ":roster",
        ":round_map",
        ":stored",
        ":turns",
        "//core/base:names",
        "//core/base:status",
        "//core/wire:data_state",
        "@system//:absl",
    ],
)

cc_library(
    name = "reader",
    deps = [
        ":amount",
        "//core/wire:position",
        "//server/base:chain",
    ],
)

cc_library(
    name = "registry",
    srcs = [
        "registry.cc",
        "registry_room.cc",
    ],
    hdrs = ["registry.h"],
    deps = [
        ":channel",
        ":options",
        ":tickets",
        "//core/base:mutex",
        "//core/base:names",
        "//core/base:status",
        "//core/wire:one_line",
        "@system//:absl",
        "@system//:glog",
    ],
)

cc_library(
    name = "admission",
    deps = [
        ":amount",
        ":options",
        ":turns",
        "//core/base:units",
        "//server/base:chain",
        "@system//:absl",
    ],
)

cc_library(
    name = "roster",
    srcs = [
        "roster.cc",
        "roster_state.cc",
    ],
    hdrs = ["roster.h"],
    deps = [
        ":options",
        ":queued_batch",
        ":stored",
        "//core/base:names",
        "//core/base:status",
        "//core/wire:data_state",
        "@system//:absl",
    ],
)

cc_library(
    name = "tickets",
    deps = [
        ":arena",
        "//core/base:mutex",
        "//core/base:names",
        "@system//:absl",
    ],
)

cc_library(
    name = "wait_meter",
    deps = ["//core/base:clock"],
)

cc_proto(
    name = "stored",
    imports = [
        "//proto/headrace/v1:channel",
        "//proto/headrace/v1:tensor",
    ],
    root = ".",
)

cc_library(
    name = "ballot",
    deps = [
        ":stored",
        "//core/base:status",
        "//core/wire:data_state",
        "@system//:absl",
    ],
)

cc_library(
    name = "queued_batch",
    deps = [
        "//core/wire:marks",
    ],
)

cc_library(
    name = "turns",
    deps = [
        ":amount",
        ":queued_batch",
        "@system//:absl",
    ],
)

cc_library(
    name = "log_files",
    deps = [
        ":arena",
        ":log_format",
        ":options",
        "//core/base:file",
        "//core/base:names",
        "//core/base:status",
        "//core/base:units",
        "@system//:absl",
    ],
)

cc_library(
    name = "member",
    deps = [
        ":amount",
        "//proto/headrace/v1:channel",
        "//server/base:chain",
        "@system//:absl",
    ],
)

cc_library(
    name = "crowd",
    deps = [
        ":reader",
        "@system//:absl",
    ],
)

cc_library(
    name = "round_map",
    deps = ["//core/wire:position"],
)

cc_library(
    name = "idle_meter",
    deps = ["//core/base:clock"],
)

cc_library(
    name = "overhead",
    deps = [
        ":options",
        ":payload",
        "//server/base:headroom",
        "@system//:absl",
    ],
)
