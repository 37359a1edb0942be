package(default_visibility = ["//visibility:public"])

cc_library(
    name = "attribute_filter",
    srcs = ["attribute_filter.cc"],
    hdrs = ["attribute_filter.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "//proto/headrace/v1:operator",
        "@system//:absl",
    ],
)

cc_library(
    name = "layer_set",
    srcs = ["layer_set.cc"],
    hdrs = ["layer_set.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
        "@system//:protobuf",
        "@system//:re2",
    ],
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "//core/base:units",
        "//proto/headrace/v1:dump",
        "//proto/headrace/v1:dump_record",
        "@system//:absl",
    ],
)

cc_library(
    name = "rule",
    srcs = ["rule.cc"],
    hdrs = ["rule.h"],
    deps = [
        ":attribute_filter",
        ":layer_set",
        ":steps",
        "//core/base:names",
        "//core/base:status",
        "//proto/headrace/v1:dump",
        "//proto/headrace/v1:dump_record",
        "//proto/headrace/v1:dump_rule",
        "@system//:absl",
    ],
)

cc_library(
    name = "selector",
    srcs = [
        "selector.cc",
        "unmatched.cc",
    ],
    hdrs = ["selector.h"],
    deps = [
        ":attribute_filter",
        ":layer_set",
        ":rule",
        ":steps",
        "//core/base:names",
        "//core/base:status",
        "//core/operator",
        "//core/operator:attribute",
        "//proto/headrace/v1:dump",
        "//proto/headrace/v1:dump_rule",
        "@system//:absl",
    ],
)

cc_library(
    name = "steps",
    srcs = ["steps.cc"],
    hdrs = ["steps.h"],
    deps = [
        "//core/base:names",
        "//core/base:status",
        "@system//:absl",
    ],
)
