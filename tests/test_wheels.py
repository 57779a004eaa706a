import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_36"]
)
def test_edge_installs_from_wheels_alone(platform):
    """Asks the package index. Unlike pip, uv evaluates markers for the platform that it is given."""
    project = Path(__file__).parents[1] / "pyproject.toml"
    options = ["--only-binary", ":all:", "--python-platform", platform]
    done = subprocess.run(
        [sys.executable, "-m", "uv", "pip", "compile", project, "--python", sys.executable, *options],
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "ai-edge-litert==2.2.0" in done.stdout
