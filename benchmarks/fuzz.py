"""Fuzz one of edge's parsers with atheris (`pip install atheris`), under caps on time and memory.

    python benchmarks/fuzz.py model|device|checkpoint|results [--seconds N] [--keep DIR] [INPUT...]

The seeds are generated. Any exception but edge's own errors, an input that takes over 10 s, or over 2 GB of
memory ends the run with a status above 0, and leaves that input in DIR. With INPUT files, only those are run.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[1] / "tests")])

PARSERS = ("model", "device", "checkpoint", "results")
CAPS = ("-timeout=10", "-rss_limit_mb=2048", "-max_len=16384")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parser", choices=PARSERS)
    parser.add_argument("inputs", nargs="*", metavar="INPUT")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--keep", default=".", metavar="DIR")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if arguments.folder:
        return fuzz(arguments)
    # libFuzzer ends its process without unwinding, so a parent holds the temporary folder.
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "EDGE_CACHE": folder, "TMPDIR": folder}
        return subprocess.call([sys.executable, *sys.argv, "--folder", folder], env=environment)


def fuzz(arguments: argparse.Namespace) -> int:
    import atheris

    with atheris.instrument_imports(include=["edgeagent", "edgehost"]):
        target = importlib.import_module(f"support.fuzzing.{arguments.parser}").Target(arguments.folder)
        corpus = arguments.folder / "corpus"
        corpus.mkdir()
        for number, seed in enumerate(target.seeds()):
            (corpus / str(number)).write_bytes(seed)
            target.run(seed)  # What it imports late is instrumented too.
    flags = [f"-max_total_time={arguments.seconds}", f"-artifact_prefix={arguments.keep}/", *CAPS]
    atheris.Setup(
        [sys.argv[0], *flags, "-print_final_stats=1", *(arguments.inputs or [str(corpus)])], target.run
    )
    return atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
