"""Makes the system's libraries and protoc into the repository @trpc_system. Nothing is downloaded."""

# For each target, its pkg-config modules.
_MODULES = {
    "absl": [
        "absl_any_invocable",
        "absl_flat_hash_map",
        "absl_flat_hash_set",
        "absl_node_hash_map",
        "absl_random_random",
        "absl_strings",
        "absl_symbolize",
        "absl_time",
    ],
    "compression": ["zlib", "snappy", "liblz4"],
    "fmt": ["fmt"],
    "gflags": ["gflags"],
    "hwloc": ["hwloc"],
    "nghttp2": ["libnghttp2"],
    "openssl": ["openssl"],
    "prometheus": ["prometheus-cpp-core"],
    "protobuf": ["protobuf"],
    "spdlog": ["spdlog"],
    "yaml_cpp": ["yaml-cpp"],
}

_LIBRARY = """
cc_library(name = "{name}", hdrs = glob({headers}), includes = {includes}, defines = {defines}, linkopts = {linkopts})
"""

_WITHOUT_PKG_CONFIG = """
package(default_visibility = ["//visibility:public"])
cc_library(name = "boost", linkopts = ["-lboost_context"])
cc_library(name = "libprotoc", linkopts = ["-lprotoc"], deps = [":protobuf"])
sh_binary(name = "protoc", srcs = ["bin/protoc"])
"""

def _pkg_config(ctx, flag, modules):
    result = ctx.execute(["pkg-config", flag] + modules)
    if result.return_code != 0:
        fail("trpc needs {}: {}".format(", ".join(modules), result.stderr))
    return [word for word in result.stdout.strip().split(" ") if word]

def _system_impl(ctx):
    protoc = ctx.which("protoc")
    if not protoc:
        fail("trpc needs protoc on the PATH")
    ctx.symlink(protoc, "bin/protoc")
    build = _WITHOUT_PKG_CONFIG
    for name, modules in _MODULES.items():
        flags = _pkg_config(ctx, "--cflags", modules)
        includes = []
        for folder in [flag[2:] for flag in flags if flag.startswith("-I")]:
            includes.append("include/{}/{}".format(name, len(includes)))
            ctx.symlink(folder, includes[-1])
        build += _LIBRARY.format(
            name = name,
            headers = [folder + "/**" for folder in includes],
            includes = includes,
            defines = [flag[2:] for flag in flags if flag.startswith("-D")],
            linkopts = _pkg_config(ctx, "--libs", modules),
        )
    ctx.file("BUILD", build)

_system = repository_rule(_system_impl, environ = ["PATH", "PKG_CONFIG_PATH"], local = True)

def trpc_dependencies():
    _system(name = "trpc_system")
