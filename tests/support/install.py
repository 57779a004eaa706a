"""edge as users install it: in an environment of its own, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_project(folder):
    """A git repository that holds the working tree's files."""
    listed = check("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=PROJECT)
    for name in listed.split("\0"):
        if (PROJECT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, folder / name)
    check("git", "init", "-q", cwd=folder)
    check("git", "add", ".", cwd=folder)
    check(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-qm",
        "Copy",
        cwd=folder,
    )
    return folder


class CleanEnvironment:
    def __init__(self, folder):
        check(sys.executable, "-m", "venv", "--without-pip", folder)
        self.bin = folder / "bin"

    def install(self, *arguments):
        check(
            sys.executable,
            "-m",
            "pip",
            "--python",
            self.bin / "python",
            "install",
            "--no-compile",
            *arguments,
        )

    @property
    def variables(self):
        return {**os.environ, "PATH": os.pathsep.join([str(self.bin), os.defpath])}
