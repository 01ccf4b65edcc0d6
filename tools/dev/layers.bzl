"""The layers of docs/architecture.md. Visibility lets each use only those before it."""

load(":units.bzl", "in_units")

_LAYERS = [
    "support",
    "runtime",
    "host",
    "compiler/target",
    "compiler/tensor",
    "compiler/loop",
    "compiler/schedule",
    "compiler/codegen",
    "compiler/graph",
    "compiler/ops",
    "compiler/interpreter",
    "compiler/frontend",
    "compiler/passes",
    "compiler/language",
    "compiler/driver",
    "compiler/export",
    "compiler/quantize",
    "rpc",
    "rpc/worker",
    "rpc/agent",
    "rpc/client",
    "autotuner/measure",
    "autotuner/database",
    "autotuner/cost_model",
    "autotuner/search",
    "autotuner",
    "hardware",
    "models",
    "models/ranker",
    "api",
]

# Later layers that still may not use one, by how their paths start.
_HIDDEN_FROM = {
    "compiler/codegen": ("compiler/graph",),
    "compiler/export": ("compiler/quantize",),
    "compiler/frontend": ("compiler/passes",),
    "compiler/loop": ("compiler/graph",),
    "compiler/schedule": ("compiler/graph",),
    "hardware": ("models",),
    "support": ("runtime",),
}

def later_layers():
    """The packages that may use this one.

    Returns:
      A list for `visibility`.
    """
    own = native.package_name()

    # An agent links no compiler.
    hidden = _HIDDEN_FROM.get(own, ()) + (("rpc",) if own.startswith("compiler/") else ())
    later = [name for name in _LAYERS[_LAYERS.index(own) + 1:] if not name.startswith(hidden)]
    return ["//%s:__pkg__" % name for name in later] + ["//tests:__subpackages__", "//tools:__subpackages__"]

def layer(deps = [], hdrs = None, exclude = [], apart = [], **kwargs):
    """Makes the package's sources a library of its name. Any test may use it as `:for_tests`.

    Args:
      deps: As for cc_library.
      hdrs: The headers that other layers may include. The default is all.
      exclude: Patterns of other files than tests that are no part of it.
      apart: Sources that cannot share a unit with the others.
      **kwargs: Passed to cc_library.
    """
    name = native.package_name().rpartition("/")[2]
    exclude = exclude + ["**/*_test.cc", "**/test_*", "**/testing.*"]
    hdrs = hdrs or native.glob(["**/*.h"], exclude)
    srcs = in_units(name, native.glob(["**/*.cc", "**/*.h"], exclude + hdrs + apart)) + apart
    native.cc_library(name = name, srcs = srcs, hdrs = hdrs, deps = deps, visibility = later_layers(), **kwargs)
    native.cc_library(name = "for_tests", testonly = True, deps = [name], visibility = ["//visibility:public"])
