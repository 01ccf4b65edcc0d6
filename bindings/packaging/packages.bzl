"""A folder with the wheel and the archive, whose names have the version."""

def _packages_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    arguments = ctx.actions.args()
    arguments.add_all(["-B", "-m", "bindings.packaging.main"])
    arguments.add_all([ctx.file.program, ctx.file.provider, ctx.file.python_helpers, ctx.file._prefixes, folder.path])
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [arguments],
        inputs = ctx.files.srcs + [ctx.file.program, ctx.file.provider, ctx.file.python_helpers, ctx.file._prefixes],
        outputs = [folder],
        mnemonic = "Package",
        # They are large, and change with any of hone.
        execution_requirements = {"no-cache": ""},
    )
    return DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))

packages = rule(_packages_impl, attrs = {
    "python_helpers": attr.label(allow_single_file = True),
    "program": attr.label(allow_single_file = True),
    "provider": attr.label(allow_single_file = True),
    "srcs": attr.label_list(allow_files = True),
    "_prefixes": attr.label(default = "@packaging//:prefixes.txt", allow_single_file = True),
    "_python": attr.label(default = "@programs//:python", allow_single_file = True),
})
