exports_files([".clang-tidy"])

# The C++ library, for other workspaces. See docs/cpp.md.
alias(
    name = "client",
    actual = "//client",
    visibility = ["//visibility:public"],
)
