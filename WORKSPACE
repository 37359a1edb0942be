workspace(name = "headrace")

load("//bazel:offline.bzl", "offline_rule_sets")
load("//bazel:python.bzl", "python_libraries")
load("//bazel:system.bzl", "system_libraries")

offline_rule_sets()

system_libraries(name = "system")

python_libraries(name = "python")
