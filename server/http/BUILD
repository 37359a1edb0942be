load("//bazel:embed.bzl", "cc_embed")

package(default_visibility = ["//bazel:server_users"])

cc_library(
    name = "http_server",
    srcs = ["http_server.cc"],
    hdrs = ["http_server.h"],
    deps = [
        ":json_api",
        "//server:address",
        "//server:features",
        "@system//:absl",
        "@system//:httplib",
    ],
)

cc_library(
    name = "json_api",
    srcs = ["json_api.cc"],
    hdrs = ["json_api.h"],
    deps = [
        "//core/base:status",
        "//core/wire:json",
        "//server:features",
        "@system//:absl",
        "@system//:re2",
    ],
)

cc_library(
    name = "page",
    srcs = ["page.cc"],
    hdrs = ["page.h"],
    deps = [
        ":page_files",
        "@system//:absl",
    ],
)

cc_embed(
    name = "page_files",
    srcs = glob([
        "page/*.css",
        "page/*.html",
        "page/*.js",
        "page/*.svg",
    ]),
)
