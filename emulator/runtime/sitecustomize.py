"""Makes a virtual phone's Python look like Android's, so that nothing comes to lean on what a phone lacks."""

import os
import sys

ABSENT_FUNCTIONS = ("copy_file_range", "getloadavg", "memfd_create", "posix_spawn", "posix_spawnp")
ABSENT_MODULES = ("_curses", "_multiprocessing", "_posixshmem", "_uuid", "grp", "readline")

sys.platform = "android"  # type: ignore[assignment, unused-ignore]
for function in ABSENT_FUNCTIONS:
    vars(os).pop(function, None)
os.__all__[:] = [name for name in os.__all__ if name not in ABSENT_FUNCTIONS]
sys.modules.update(dict.fromkeys(ABSENT_MODULES))  # type: ignore[arg-type]
