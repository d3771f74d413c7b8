load("//bazel:units.bzl", "united_library")

united_library(
    name = "runtime",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # Its <linux/tcp.h> cannot meet <netinet/tcp.h>.
    apart = ["net/internal/tcp_counts.cc"],
    include_prefix = "trpc/runtime",
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = [
        "//bazel:absl",
        "@trpc_system//:boost",
        "@trpc_system//:fmt",
        "@trpc_system//:hwloc",
        "@trpc_system//:openssl",
        "@trpc_system//:spdlog",
    ],
)
