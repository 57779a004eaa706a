"""The agent and its workers: the programs that serve a host."""

import sys

# While Python looks for a module of this package to run, the first argument is "-m". The host only imports them.
if sys.argv[:1] == ["-m"] and sys.version_info < (3, 14):
    from edgeagent.service.bytecode import discard_partial_bytecode

    discard_partial_bytecode()
