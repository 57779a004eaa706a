"""Where a user's script starts on the device.

python -m edgeagent.service.script PARENT FOLDER SCRIPT ARGUMENTS...
"""

import json
import os
import runpy
import sys
import traceback

from edgeagent.delegates import Environment
from edgeagent.service.lifetime import die_with_parent, offer_self_to_oom_killer
from edgeagent.service.worker import load_environment

ENVIRONMENT_VARIABLE = "EDGE_SCRIPT_ENVIRONMENT"


def script_environment() -> Environment:
    """Under `edge exec`, the runtimes that were installed on the device. Elsewhere, the installed wheel."""
    described = os.environ.get(ENVIRONMENT_VARIABLE)
    return load_environment(json.loads(described)) if described else Environment()


def main(parent: str, folder: str, script: str, *arguments: str) -> None:
    die_with_parent(int(parent))
    offer_self_to_oom_killer()
    script_environment()
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv = [script, *arguments]
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        # Start at the script's own frames, as Python would.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
