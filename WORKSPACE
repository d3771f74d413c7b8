workspace(name = "trpc")

load("//bazel:dependencies.bzl", "trpc_dependencies")

trpc_dependencies()
