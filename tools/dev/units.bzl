"""Compiles neighbouring sources as one unit, so that they parse and instantiate their headers once."""

UnitInfo = provider("What a unit was joined from, for the linter.", fields = ["sources"])

# More would make a change to one file slow to rebuild, and leave a large machine's cores idle.
_MOST_SOURCES = 16

def _unit_impl(ctx):
    unit = ctx.actions.declare_file(ctx.label.name + ".cc")

    # A copy, since what a library includes becomes an input of all that uses it.
    ctx.actions.run_shell(
        command = 'for source in "${@:2}"; do echo "#line 1 \\"$source\\""; cat "$source"; done >"$1"',
        arguments = [file.path for file in [unit] + ctx.files.srcs],
        inputs = ctx.files.srcs,
        outputs = [unit],
        mnemonic = "JoinSources",
    )
    return [DefaultInfo(files = depset([unit])), UnitInfo(sources = ctx.files.srcs)]

_unit = rule(_unit_impl, attrs = {"srcs": attr.label_list(allow_files = [".cc"])})

def in_units(name, files):
    """Joins the C++ sources among the files. Their private names must then differ.

    Args:
      name: A prefix for the units' names.
      files: Sources and headers.

    Returns:
      A list for `srcs`.
    """
    sources = sorted([file for file in files if file.endswith(".cc")], key = lambda file: file.rpartition("/"))
    count = -(-len(sources) // _MOST_SOURCES)
    units = ["%s_unit_%d" % (name, number) for number in range(count)]
    for number, unit in enumerate(units):
        _unit(name = unit, srcs = sources[len(sources) * number // count:len(sources) * (number + 1) // count])
    return units + [file for file in files if not file.endswith(".cc")]
