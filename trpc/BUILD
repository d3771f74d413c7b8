load("//bazel:units.bzl", "united_library")

united_library(
    name = "trpc",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//codec",
        "@trpc_system//:gflags",
        "@trpc_system//:prometheus",
        "@trpc_system//:yaml_cpp",
    ],
)
