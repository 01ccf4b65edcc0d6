"""clang-tidy as an aspect, so that Bazel's cache skips every file that has not changed."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("//third_party:precompiled_headers.bzl", "NO_PRECOMPILED_HEADERS")
load("//tools/dev:units.bzl", "UnitInfo")

def _stem(file):
    return file.path.removesuffix("." + file.extension)

def _compiler_flags(ctx, toolchain, context, is_c):
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_compile_flags = ctx.rule.attr.copts,
        include_directories = context.includes,
        quote_include_directories = context.quote_includes,
        system_include_directories = context.system_includes,
        preprocessor_defines = depset(transitive = [context.defines, context.local_defines]),
    )
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.c_compile if is_c else ACTION_NAMES.cpp_compile,
        variables = variables,
    )

def _check(ctx, context, file):
    """Checks a file, and with a source its header. Returns a file that exists only on success."""
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    passed = ctx.actions.declare_file("_tidy/%s/%s.passed" % (ctx.label.name, file.short_path))
    language = {"c": "c", "cc": "c++", "h": "c++-header"}[file.extension]
    ctx.actions.run_shell(
        command = '"${@:2}" && : >"$1"',
        arguments = [
            passed.path,
            ctx.file._clang_tidy.path,
            "--quiet",
            "--config-file=" + ctx.file._config.path,
            "--header-filter=(^|/)%s\\.h$" % _stem(file),
            file.path,
            "--",
            "-x" + language,
            "-fno-caret-diagnostics",  # Also drops the count of warnings hidden in other headers.
        ] + _compiler_flags(ctx, toolchain, context, language == "c") + NO_PRECOMPILED_HEADERS,  # So that a missing include shows.
        inputs = depset(
            [file, ctx.file._clang_tidy, ctx.file._config],
            transitive = [context.headers, toolchain.all_files],
        ),
        outputs = [passed],
        mnemonic = "ClangTidy",
        progress_message = "Linting " + file.short_path,
    )
    return passed

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test"):
        return []
    contexts = [
        library[CcInfo].compilation_context
        for library in [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    ]

    # Merging drops the local defines, so merge only where there is something to add.
    context = contexts[0] if len(contexts) == 1 else cc_common.merge_compilation_contexts(compilation_contexts = contexts)
    files = [f for f in ctx.rule.files.srcs + getattr(ctx.rule.files, "hdrs", []) if f.is_source]
    files += [f for unit in ctx.rule.attr.srcs if UnitInfo in unit for f in unit[UnitInfo].sources]
    sources = [f for f in files if f.extension in ("c", "cc")]
    stems = [_stem(source) for source in sources]
    lone_headers = [f for f in files if f.extension == "h" and _stem(f) not in stems]
    return [OutputGroupInfo(tidy = depset([_check(ctx, context, f) for f in sources + lone_headers]))]

clang_tidy = aspect(
    _clang_tidy_impl,
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_clang_tidy": attr.label(default = "@lint//:clang-tidy", allow_single_file = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
