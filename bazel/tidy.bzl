"""Runs clang-tidy, with Clang's thread-safety analysis, as one cached action per file."""

def _tidy_impl(target, ctx):
    if CcInfo not in target:
        return []
    context = target[CcInfo].compilation_context
    flags = ["-std=c++20", "-Wthread-safety", "-Wold-style-cast", "-iquote."]

    # Clang reports this inside libstdc++ 12's own stable_sort. g++ checks our code for it.
    flags.append("-Wno-deprecated-declarations")
    flags += ["-iquote" + folder for folder in context.quote_includes.to_list()]
    flags += ["-isystem" + folder for folder in context.includes.to_list() + context.system_includes.to_list()]
    sources = [file for file in getattr(ctx.rule.files, "srcs", []) if file.is_source]
    stamps = []
    for source in sources:
        if source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (target.label.name, source.basename))
        ctx.actions.run_shell(
            inputs = depset(sources + [ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            command = 'stamp=$1; shift; clang-tidy-22 --quiet "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
            arguments = [stamp.path, "--config-file=" + ctx.file._config.path, source.path, "--"] + flags,
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

tidy = aspect(
    implementation = _tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
