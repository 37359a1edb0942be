package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "queries",
    srcs = ["queries.cc"],
    deps = [
        "//client",
        "@system//:absl",
        "@system//:benchmark",
    ],
)
