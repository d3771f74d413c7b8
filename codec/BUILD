load("//bazel:units.bzl", "united_library")

united_library(
    name = "codec",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    include_prefix = "trpc/codec",
    visibility = ["//visibility:public"],
    deps = [
        "//bazel:protobuf",
        "//runtime",
        "@trpc_system//:compression",
        "@trpc_system//:nghttp2",
    ],
)
