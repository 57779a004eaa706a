import hashlib
import io
import json
import os
import random
import zipfile
from contextlib import contextmanager
from dataclasses import asdict, replace

import pytest

from edgehost.progress import Progress
from edgehost.provision.download import downloads_dir, fetch
from edgehost.provision.lock import Artifact, FetchError
from support.devices import closed_port, run_edge
from support.servers import Mirror, serving

CONTENT = random.Random(0).randbytes(300_000)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("EDGE_MIRROR")
    with serving(Mirror({"a.aar": CONTENT})) as server:
        yield server


@pytest.fixture
def artifact(server):
    return Artifact("litert", ["x86_64"], "a.aar", hashlib.sha256(CONTENT).hexdigest(), f"{server.url}/a.aar")


def test_one_download_with_progress(server, artifact):
    totals, amounts = [], []

    class Recorder(Progress):
        @contextmanager
        def task(self, text, total=None, *, in_bytes=False):
            totals.append(total)
            yield amounts.append

    for _ in range(2):
        assert fetch(artifact, Recorder()).read_bytes() == CONTENT
    assert (server.requests, totals) == (["a.aar"], [len(CONTENT)])
    assert len(amounts) > 1 and len(CONTENT) <= sum(amounts) < 1.3 * len(CONTENT)


@pytest.mark.parametrize("cut_after", [0, 1, 70_000, len(CONTENT) - 1])
def test_a_cut_download_leaves_nothing_and_can_be_repeated(server, artifact, cut_after):
    server.cut_after = cut_after
    with pytest.raises(FetchError):
        fetch(artifact, Progress())
    assert list(downloads_dir().iterdir()) == []
    assert fetch(artifact, Progress()).read_bytes() == CONTENT


def test_a_wrong_digest_is_refused(server, artifact):
    server.files["a.aar"] = b"<html>Log in to use this network</html>"
    with pytest.raises(FetchError, match="refused, because its sha256 is"):
        fetch(artifact, Progress())
    assert list(downloads_dir().iterdir()) == []


def test_offline_it_says_which_file_to_put_where(server, artifact):
    with closed_port() as port:
        artifact = replace(artifact, url=f"http://127.0.0.1:{port}/a.aar")
        target = downloads_dir() / "a.aar"
        with pytest.raises(FetchError) as raised:
            fetch(artifact, Progress())
        assert all(
            text in str(raised.value) for text in (artifact.url, artifact.sha256, f"save it as {target}")
        )

        target.write_bytes(CONTENT[:-1])
        with pytest.raises(FetchError, match="there now has another digest"):
            fetch(artifact, Progress())
        target.write_bytes(CONTENT)
        assert fetch(artifact, Progress()) == target


def test_a_mirror_replaces_the_publisher(server, artifact, tmp_path, monkeypatch):
    (tmp_path / "lab files").mkdir()
    (tmp_path / "lab files/a.aar").write_bytes(CONTENT)
    server.files = {"mirror/a.aar": CONTENT}
    for mirror in (tmp_path / "lab files", (tmp_path / "lab files").as_uri(), f"{server.url}/mirror/"):
        monkeypatch.setenv("EDGE_MIRROR", str(mirror))
        fetch(artifact, Progress()).unlink()
    assert server.requests == ["mirror/a.aar"]


def test_a_mirrors_password_is_not_shown(server, artifact, monkeypatch):
    monkeypatch.setenv("EDGE_MIRROR", server.url.replace("//", "//lab:secret@") + "/elsewhere")
    with pytest.raises(FetchError, match="404") as raised:
        fetch(artifact, Progress())
    assert "secret" not in str(raised.value)


def test_a_wheel_comes_from_the_users_index_by_name_and_hash(server, monkeypatch):
    name, wheel = "numpy-2.6.0-cp314-cp314-android_24_arm64_v8a.whl", io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        metadata = "Metadata-Version: 2.1\nName: numpy\nVersion: 2.6.0\nRequires-Python: >=3.14\n"
        archive.writestr("numpy-2.6.0.dist-info/METADATA", metadata)
        archive.writestr("numpy-2.6.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    server.files = {"simple/numpy/": f'<a href="/{name}">{name}</a>'.encode(), name: wheel.getvalue()}
    for variable in [variable for variable in os.environ if variable.startswith("PIP_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")

    artifact = Artifact("numpy", ["arm64-v8a"], name, hashlib.sha256(wheel.getvalue()).hexdigest())
    with pytest.raises(FetchError, match="HASHES"):
        fetch(replace(artifact, sha256="0" * 64), Progress())
    assert fetch(artifact, Progress()).read_bytes() == wheel.getvalue()


def test_runtime_fetch_gets_what_it_can(server, artifact, tmp_path):
    missing = replace(artifact, part="classic", file="b.aar", url=f"{server.url}/b.aar")
    lock = tmp_path / "lock.json"
    lock.write_text(json.dumps({"python": "3.14", "artifacts": [asdict(missing), asdict(artifact)]}))
    env = {"EDGE_RUNTIME_LOCK": str(lock)}
    report = run_edge("runtime", "fetch", "--json", env=env, expect=3).json
    assert {found["file"]: found["present"] for found in report["archives"]} == {
        "a.aar": True,
        "b.aar": False,
    }
    assert os.listdir(report["folder"]) == ["a.aar"]
    assert (
        "Did you mean 'litert'" in run_edge("runtime", "list", "--part", "litret", env=env, expect=2).stderr
    )
