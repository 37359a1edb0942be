package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "http_server",
    srcs = ["http_server.cc"],
    hdrs = ["http_server.h"],
    deps = [
        "//core/wire:json",
        "//server:address",
        "//server:features",
        "@system//:absl",
        "@system//:httplib",
    ],
)
