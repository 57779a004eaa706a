"""The built runners, and what their exit codes mean.

`runner LIBRARY SYMBOL ARGS...` loads LIBRARY and exits with `SYMBOL(argc, argv)`, where argv is the
runner's path followed by ARGS.
"""

from pathlib import Path

PAYLOAD = Path(__file__).parent
ABIS = ("arm64-v8a", "x86_64")

LINKER = "/system/bin/linker64"
# Older linkers ignore their arguments, print a banner and exit 0.
FIRST_TRAMPOLINE_API = 29

EXIT_USAGE = 111
EXIT_LIBRARY = 112
EXIT_SYMBOL = 113

EXIT_MEANINGS = {
    EXIT_USAGE: "the runner was started without a library and a symbol",
    EXIT_LIBRARY: "the runner could not load its library",
    EXIT_SYMBOL: "the runner's library lacks the symbol to call",
}


def runner_path(abi: str) -> Path:
    """The runner for one of `ABIS`. An installed copy may have lost its execute permission."""
    return PAYLOAD / "runners" / abi / "runner"
