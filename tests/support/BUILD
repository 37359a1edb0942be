load("//bazel:cc.bzl", "cc_binary", "cc_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "codec_oracle",
    deps = [
        "//core/wire:slice_codec",
        "//proto/headrace/v1:channel",
        "@system//:protobuf",
    ],
)

cc_library(
    name = "local_daemon",
    deps = [
        ":matchers",
        "//client:headers",
        "//client/api:client",
        "//server/api:features",
        "//server/etcd:etcd_store",
        "//server/fleet",
        "//server/http:http_server",
        "//server/rpc:handover_server",
        "//server/rpc:rpc_server",
        "//server/settings:sqlite_store",
    ],
)

cc_library(
    name = "matchers",
    deps = [
        "//core/base:names",
        "@system//:absl",
        "@system//:gtest",
    ],
)

cc_binary(
    name = "libcuda.so.1",
    srcs = ["stand_in_cuda.cc"],
    linkopts = [
        # Like the real one, it must load beside the host's libstdc++, which may be older.
        "-static-libstdc++",
        "-Wl,--exclude-libs,ALL",
        "-Wl,-soname,libcuda.so.1",
    ],
    linkshared = True,
    deps = ["//client/device:cuda_driver"],
)

cc_binary(
    name = "cluster_host.so",
    srcs = ["cluster_host.cc"],
    linkopts = [
        "-ldl",
        "-static-libstdc++",
        "-Wl,--exclude-libs,ALL",
    ],
    linkshared = True,
)

cc_binary(
    name = "sync_journal.so",
    srcs = ["sync_journal.cc"],
    linkopts = [
        "-static-libstdc++",
        "-Wl,--exclude-libs,ALL",
    ],
    linkshared = True,
)

cc_library(
    name = "random_messages",
    deps = ["//core/wire:slice_codec"],
)
