package(default_visibility = ["//visibility:public"])

cc_library(
    name = "snapshot",
    hdrs = ["snapshot.h"],
    deps = ["//proto/headrace/v1:settings"],
)
