load("//bazel:cc.bzl", "cc_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_test(
    name = "analysis_test",
    size = "small",
    srcs = ["analysis_test.cc"],
    data = ["//tests:tsan.supp"],
    deps = [
        "//core/wire:one_line",
        "//server/proposals/advisor:analysis",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "arena_test",
    size = "small",
    srcs = ["arena_test.cc"],
    deps = [
        "//core/wire:batch_header",
        "//server/channel:arena",
        "//server/channel:tickets",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "log_format_test",
    size = "small",
    srcs = ["log_format_test.cc"],
    deps = [
        "//core/base:status",
        "//server/channel:log_format",
        "//server/channel:options",
        "//server/channel:queue",
        "//tests/support:matchers",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "policy_test",
    size = "small",
    srcs = ["policy_test.cc"],
    deps = [
        "//core/wire:methods",
        "//proto/headrace/v1:dump",
        "//proto/headrace/v1:pass",
        "//server/access:call_limit",
        "//server/access:policy",
        "//server/access:token_file",
        "//server/api",
        "//tests/support:matchers",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "queue_model_test",
    size = "small",
    srcs = ["queue_model_test.cc"],
    deps = [
        "//server/channel:options",
        "//server/channel:queue",
        "//tests/support:matchers",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "admission_test",
    size = "small",
    srcs = ["admission_test.cc"],
    deps = [
        "//server/channel:admission",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "settings_test",
    size = "small",
    srcs = ["settings_test.cc"],
    data = ["//tests:tsan.supp"],
    tags = ["concurrent"],
    deps = [
        "//core/base:file",
        "//server/base:database",
        "//server/settings",
        "//server/settings:sqlite_store",
        "//server/settings:watcher",
        "//tests/support:matchers",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "store_test",
    size = "small",
    srcs = ["store_test.cc"],
    deps = [
        "//core/base:file",
        "//core/base:mutex",
        "//core/base:units",
        "//core/wire:timestamp",
        "//server/etcd:etcd_store",
        "//server/etcd:store_layout",
        "//server/settings",
        "//server/settings:sqlite_store",
        "//tests/support:matchers",
        "@system//:absl",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "trace_reader_test",
    size = "small",
    srcs = ["trace_reader_test.cc"],
    deps = [
        "//server/proposals/trace:file_rank",
        "//server/proposals/trace:read_timeline",
        "//server/proposals/trace:trace_event",
        "@system//:absl",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "host_test",
    size = "small",
    srcs = ["host_test.cc"],
    deps = [
        "//core/base:units",
        "//server/base:host",
        "//tests/support:matchers",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "history_test",
    srcs = ["history_test.cc"],
    deps = [
        "//core/wire:series_point",
        "//core/wire:timestamp",
        "//server/jobs:event_list",
        "//server/jobs:series_set",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "judge_test",
    srcs = ["judge_test.cc"],
    deps = [
        "//server/health:judge",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "round_map_test",
    size = "small",
    srcs = ["round_map_test.cc"],
    deps = [
        "//server/channel:round_map",
        "@system//:gtest_main",
    ],
)

cc_test(
    name = "local_users_test",
    size = "small",
    srcs = ["local_users_test.cc"],
    deps = [
        "//server/access:local_users",
        "@system//:gtest_main",
    ],
)
