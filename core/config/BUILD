load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "setting",
    srcs = [
        "setting.cc",
        "setting_builder.cc",
    ],
    hdrs = ["setting.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "//core/base:text_file",
        "@system//:absl",
        "@system//:json",
    ],
)
