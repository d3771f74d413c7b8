load("@trpc//bazel:protos.bzl", "trpc_proto_library")

trpc_proto_library(
    name = "name_proto",
    srcs = ["api/name.proto"],
)

trpc_proto_library(
    name = "greeter_proto",
    srcs = ["api/greeter.proto"],
    deps = [":name_proto"],
)

cc_binary(
    name = "consumer",
    srcs = ["main.cc"],
    deps = [":greeter_proto"],
)

cc_binary(
    name = "runtime_only",
    srcs = ["runtime_only.cc"],
    deps = ["@trpc//runtime"],
)
