cc_binary(
    name = "trpcctl",
    srcs = glob(["**/*.cc", "**/*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//bazel:libprotoc",
        "//trpc",
        "//trpc/generator",
        "@trpc_system//:yaml_cpp",
    ],
)
