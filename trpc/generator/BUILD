cc_binary(
    name = "protoc-gen-trpc",
    srcs = glob(["*.cc", "*.h"]),
    # A tool is built without the workspace's --cxxopt.
    copts = ["-std=c++20"],
    visibility = ["//visibility:public"],
    deps = [
        "//bazel:absl",
        "//bazel:libprotoc",
    ],
)
