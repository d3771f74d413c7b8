load("//bazel:units.bzl", "united_library")

# A tool is built without the workspace's --cxxopt.
COPTS = ["-std=c++20"]

united_library(
    name = "generator",
    srcs = glob(["*.cc"], exclude = ["main.cc"]),
    hdrs = glob(["*.h"]),
    copts = COPTS,
    visibility = ["//trpc/ctl:__pkg__"],
    deps = [
        "//bazel:absl",
        "//bazel:libprotoc",
    ],
)

cc_binary(
    name = "protoc-gen-trpc",
    srcs = ["main.cc"],
    copts = COPTS,
    visibility = ["//visibility:public"],
    deps = [":generator"],
)
