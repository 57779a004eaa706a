import subprocess
import sys

SHORT_OF_SPACE = """
import resource, sys
sys.argv[0] = "-m"
import edgeagent.service
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
import large
"""


def test_bytecode_that_was_cut_off_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (tmp_path / "large.py").write_text(f"TEXT = {'x' * 1000!r}")
    for program in (SHORT_OF_SPACE, "import large"):
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("__pycache__/*"))) == 1
