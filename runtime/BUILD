cc_library(
    name = "runtime",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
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
