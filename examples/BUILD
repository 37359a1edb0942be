load("//bazel:cc.bzl", "cc_binary")

cc_binary(
    name = "cpp_producer",
    srcs = ["cpp_producer.cc"],
    deps = ["//client"],
)
