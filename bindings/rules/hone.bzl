"""Compiles a model as part of a build."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def _compile_impl(ctx):
    arguments = ctx.actions.args()
    arguments.add_all(["compile", ctx.file.src, "--output", ctx.outputs.outs[0]])
    arguments.add_all(ctx.files.records, before_each = "--db")
    arguments.add_all(ctx.files.params, before_each = "--params")
    arguments.add_all(ctx.attr.flags)

    # With no environment, hone finds no records but those that it is given.
    ctx.actions.run(
        executable = ctx.file._program,
        arguments = [arguments],
        inputs = ctx.files.src + ctx.files.records + ctx.files.params + ctx.files.data,
        tools = ctx.files._libraries,
        outputs = ctx.outputs.outs,
        mnemonic = "HoneCompile",
        progress_message = "Compiling the model %{input}",
    )

_compile = rule(_compile_impl, attrs = {
    "data": attr.label_list(allow_files = True),
    "flags": attr.string_list(),
    "outs": attr.output_list(),
    "params": attr.label(allow_single_file = True),
    "records": attr.label(allow_single_file = True),
    "src": attr.label(allow_single_file = True, mandatory = True),
    "_libraries": attr.label(default = Label(":libraries")),
    "_program": attr.label(default = Label(":program"), allow_single_file = True),
})

def hone_model(name, src, records = None, format = "bundle", targets = [], threads = None, input_shapes = None, params = None, data = [], flags = [], **kwargs):
    """Makes a cc_library of a model.

    Args:
      name: The library's name. A bundle's header is NAME.h, and its functions start with NAME.
      src: An ONNX file or Relay text.
      records: Frozen schedules, which also give the default target and threads, or a database.
      format: "bundle" links statically. "so" is a shared library with the API of hone.h.
      targets: The CPUs to compile for. Needed without records, lest the builder's CPU decide.
      threads: The threads to compile for. With no records, the default is 1.
      input_shapes: Sizes for open dimensions, as in "x:[1,3,224,224]".
      params: A file of weights.
      data: The model's external data.
      flags: More flags of `hone compile`, such as "--strict".
      **kwargs: Passed to cc_library.
    """
    if format not in ("bundle", "so"):
        fail('format is "bundle" or "so", not %r' % format)
    if not records and not targets:
        fail('give `records`, or `targets` such as ["x86-64-v3"]')
    if not records and not threads:
        threads = 1
    is_bundle = format == "bundle"
    outs = [name + ".o", name + ".h"] if is_bundle else ["lib%s.so" % name]
    _compile(
        name = name + "_compiled",
        src = src,
        outs = outs,
        records = records,
        params = params,
        data = data,
        flags = ["--output-format=" + format] + ["--target=" + target for target in targets] +
                (["--threads=%d" % threads] if threads else []) +
                (["--input-shapes=" + input_shapes] if input_shapes else []) + flags,
        testonly = kwargs.get("testonly"),
    )
    cc_library(
        name = name,
        srcs = outs[:1],
        hdrs = outs[1:],
        deps = [] if is_bundle else [Label(":api")],
        **kwargs
    )
