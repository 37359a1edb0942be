package(default_visibility = ["//bazel:client_users"])

cc_library(
    name = "arrays",
    srcs = ["arrays.cc"],
    hdrs = ["arrays.h"],
    deps = [
        ":gil",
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
        ":gil",
        ":messages",
        "//client",
        "//core/base:version",
        "@python//:nanobind",
    ],
)
