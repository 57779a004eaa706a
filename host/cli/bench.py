"""`edge bench`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated

import typer

from edgehost.cli.arguments import AsJson, Devices, Outputs, takes_options
from edgehost.options import BACKENDS, BUDGET, CHECKS, INPUTS, MODEL, TIMING, Options

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # Those of benchmark_model arrive among the models.


@takes_options(TIMING, BUDGET, BACKENDS, MODEL, INPUTS, CHECKS)
def bench_command(
    context: typer.Context,
    options: Options,
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL...", help=".tflite files, SavedModel folders or .toml sweep files."),
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Profile, and save a JSON trace that Perfetto opens.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the phones of each host in this Ray cluster.")
    ] = None,
    device: Devices = None,
    as_json: AsJson = False,
    output: Outputs = None,
) -> None:
    """Time each model on each backend and device, with its verdict.

    Several --input-shape for one input are swept. benchmark_model's flags, such as --graph, --num_threads and
    --use_gpu, are accepted too.

    Example: edge bench model.tflite --backend cpu,gpu --threads 1,4
    """
    from edgeagent.errors import InputError
    from edgehost.bench.benchmark_model import translate
    from edgehost.bench.entries import entries_of
    from edgehost.cli.output import finish, shown_progress

    if trace and (trace.is_dir() or not trace.parent.is_dir()):
        raise InputError(f"--trace {trace} cannot be written. Name a file in a folder that exists.")
    options = replace(options, profile=options.profile or trace is not None)
    own_flags = [flag for parameter in context.command.params for flag in parameter.opts if flag[0] == "-"]
    carried = translate(models or (), own_flags)
    given = {
        field.name: value
        for field in fields(Options)
        if (value := getattr(options, field.name)) not in (field.default, [])
    }
    entries = entries_of(carried.models, carried.options | given)
    with shown_progress() as progress:
        if ray:
            from edgehost.bench.cluster import on_cluster

            report = on_cluster(ray, entries, device or (), progress)
        else:
            from edgehost.bench.sweep import Sweep
            from edgehost.transport import find_transports

            with Sweep(entries) as sweep:
                report = sweep.on_devices(find_transports(device or ()), progress)
    report.notes += carried.notes
    if trace:
        from edgehost.bench.profile import render_trace

        trace.write_text(render_trace(report.results), "utf-8")
    finish(report, as_json, output)
