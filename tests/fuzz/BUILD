load("//bazel:cc.bzl", "cc_binary")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "log_fuzzer",
    srcs = ["log_fuzzer.cc"],
    tags = ["manual"],
    deps = [
        "//server/channel:log_format",
        "//server/channel:options",
        "//server/channel:queue",
        "@system//:protobuf",
    ],
)

cc_binary(
    name = "slice_codec_fuzzer",
    srcs = ["slice_codec_fuzzer.cc"],
    tags = ["manual"],
    deps = [
        "//core/wire:batch_header",
        "//tests/support:codec_oracle",
    ],
)

cc_binary(
    name = "trace_fuzzer",
    srcs = ["trace_fuzzer.cc"],
    tags = ["manual"],
    deps = [
        "//server/proposals/summary:summarize",
        "//server/proposals/trace:read_timeline",
    ],
)
