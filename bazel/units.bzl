"""How this project's own libraries are declared."""

# GCC would take each source for a header.
_START = """\
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
"""

def _units_impl(ctx):
    texts = {}
    for src in ctx.files.srcs:
        path = src.owner.package + "/" + src.owner.name
        folder = path.rpartition("/")[0].replace("/", "_")
        texts[folder] = texts.get(folder, _START) + '#include "{}"\n'.format(path)
    units = []
    for folder, text in texts.items():
        units.append(ctx.actions.declare_file("{}/{}.cc".format(ctx.label.name, folder)))
        ctx.actions.write(units[-1], text)
    return [DefaultInfo(files = depset(units))]

_units = rule(_units_impl, attrs = {"srcs": attr.label_list(allow_files = [".cc"])})

def united_library(name, srcs, apart = [], **kwargs):
    """A cc_library that compiles the sources of each folder as one file, which is several times as fast.

    Args:
      name: The library's name.
      srcs: Its sources.
      apart: Those of them that must be compiled alone.
      **kwargs: The other attributes of a cc_library.
    """
    united = [src for src in srcs if src not in apart]
    _units(name = name + ".units", srcs = united)
    native.cc_library(name = name, srcs = [name + ".units"] + apart, textual_hdrs = united, **kwargs)
