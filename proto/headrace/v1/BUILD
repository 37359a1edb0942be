load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//visibility:public"])

cc_proto(
    name = "tensor",
    root = "proto",
)

cc_proto(
    name = "channel",
    imports = [":tensor"],
    root = "proto",
    service = True,
)

cc_proto(
    name = "daemon",
    root = "proto",
    service = True,
)
