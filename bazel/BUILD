# A workspace with its own protobuf names it with these flags, as in --@trpc//bazel:protoc=@com_google_protobuf//:protoc.
[
    label_flag(
        name = name,
        build_setting_default = "@trpc_system//:" + name,
        visibility = ["//visibility:public"],
    )
    for name in [
        "absl",
        "libprotoc",
        "protobuf",
        "protoc",
    ]
]
