package(default_visibility = ["//bazel:client_users"])

cc_library(
    name = "arrays",
    srcs = ["arrays.cc"],
    hdrs = ["arrays.h"],
    deps = [
        ":gil",
        "//client:fork_guard",
        "//client/device",
        "//client/device:device_registry",
        "//core/base:names",
        "//core/base:status",
        "//core/tensor",
        "//core/tensor:strings",
        "@python//:nanobind",
        "@python//:numpy",
        "@system//:absl",
    ],
)

cc_library(
    name = "device_array",
    srcs = ["device_array.cc"],
    hdrs = ["device_array.h"],
    deps = [
        ":arrays",
        ":gil",
        "//client/device",
        "//core/tensor",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "dumps",
    srcs = ["dumps.cc"],
    hdrs = ["dumps.h"],
    deps = [
        ":gil",
        ":messages",
        "//client/dumps:compare",
        "//client/dumps:fetch",
        "//core/base:clock",
        "@python//:nanobind",
    ],
)

cc_library(
    name = "gil",
    srcs = ["gil.cc"],
    hdrs = ["gil.h"],
    deps = [
        "//core/base:status",
        "@python//:nanobind",
        "@system//:absl",
    ],
)

cc_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    deps = [
        "@python//:nanobind",
        "@system//:protobuf",
    ],
)

cc_binary(
    name = "_native.so",
    srcs = ["module.cc"],
    linkopts = [
        "-Wl,--exclude-libs,ALL",
        "-Wl,-Bsymbolic",
    ],
    linkshared = True,
    deps = [
        ":arrays",
        ":device_array",
        ":gil",
        ":messages",
        "//client",
        "//core/base:version",
        "@python//:nanobind",
    ],
)
