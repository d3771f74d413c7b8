"""trpc_proto_library, which runs protoc and protoc-gen-trpc."""

_ProtosInfo = provider("Files that protoc may import, and the folders in which to find them.", fields = ["files", "roots"])

def _join(*parts):
    return "/".join([part for part in parts if part])

def _generate_impl(ctx):
    # A file is imported and included by its path in its workspace, as proto_library has it.
    workspace = ctx.label.workspace_root
    outputs = []
    for src in ctx.files.srcs:
        if src.owner.workspace_root != workspace or src.owner.package != ctx.label.package:
            fail("{} is not in the package of {}; list its trpc_proto_library in deps".format(src.path, ctx.label))
        stem = src.path.removeprefix(_join(src.root.path, workspace, ctx.label.package)).lstrip("/").removesuffix(".proto")
        outputs += [ctx.actions.declare_file(stem + end) for end in [".pb.h", ".pb.cc", ".trpc.pb.h", ".trpc.pb.cc"]]
    deps = [dep[_ProtosInfo] for dep in ctx.attr.deps]
    info = _ProtosInfo(
        files = depset(ctx.files.srcs, transitive = [dep.files for dep in deps]),
        roots = depset([_join(src.root.path, workspace) or "." for src in ctx.files.srcs], transitive = [dep.roots for dep in deps]),
    )
    out = _join(ctx.bin_dir.path, workspace)
    arguments = ctx.actions.args()

    # Longest first, since "." holds the others.
    arguments.add_all(sorted(info.roots.to_list(), key = len, reverse = True), format_each = "--proto_path=%s")
    arguments.add(ctx.executable._plugin, format = "--plugin=protoc-gen-trpc=%s")
    arguments.add_all(["--cpp_out=" + out, "--trpc_out=" + out] + ctx.files.srcs)
    ctx.actions.run(
        executable = ctx.executable._protoc,
        arguments = [arguments],
        inputs = info.files,
        tools = [ctx.executable._plugin],
        outputs = outputs,
        mnemonic = "TrpcProtos",
    )
    return [
        info,
        DefaultInfo(files = depset(outputs)),
        OutputGroupInfo(headers = [file for file in outputs if file.extension == "h"]),
    ]

_generate = rule(
    _generate_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = [".proto"], allow_empty = False),
        "deps": attr.label_list(providers = [_ProtosInfo]),
        "_plugin": attr.label(default = "//trpc/generator:protoc-gen-trpc", executable = True, cfg = "exec"),
        "_protoc": attr.label(default = "//bazel:protoc", executable = True, cfg = "exec"),
    },
)

def trpc_proto_library(name, srcs, deps = [], **kwargs):
    """A cc_library of the messages and stubs of `srcs`.

    Args:
      name: The library's name.
      srcs: Its .proto files.
      deps: The trpc_proto_library targets of the files that they import, apart from protobuf's well-known types.
      **kwargs: Attributes that every rule has, such as visibility.
    """
    generated = [native.package_relative_label(dep) for dep in deps]
    _generate(name = name + ".generated", srcs = srcs, deps = [dep.relative(":" + dep.name + ".generated") for dep in generated], **kwargs)
    native.filegroup(name = name + ".headers", srcs = [name + ".generated"], output_group = "headers", **kwargs)
    native.cc_library(
        name = name,
        srcs = [name + ".generated"],
        hdrs = [name + ".headers"],
        deps = deps + [Label("//trpc")],
        **kwargs
    )
