alias(
    name = "trpc",
    actual = "//trpc",
    visibility = ["//visibility:public"],
)
