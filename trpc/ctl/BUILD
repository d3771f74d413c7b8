load("//bazel:units.bzl", "united_library")

united_library(
    name = "ctl",
    srcs = glob(["**/*.cc"], exclude = ["main.cc"]),
    hdrs = glob(["**/*.h"]),
    deps = [
        "//bazel:libprotoc",
        "//trpc",
        "//trpc/generator",
        "@trpc_system//:yaml_cpp",
    ],
)

cc_binary(
    name = "trpcctl",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":ctl"],
)
