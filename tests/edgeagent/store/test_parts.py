import io
import os
import tarfile
import time

import pytest

from edgeagent.errors import DamagedPart
from edgeagent.store import digests
from edgeagent.store.folder import Folder
from edgeagent.store.parts import KEPT_PER_NAME, KEPT_S, Parts
from edgehost.provision.bundle import Bundle, File


def packed(number, name="litert"):
    with Bundle(name, f"{number:064x}", lambda: [File("lib/x.so", b"content")]).packed() as file:
        return file.read()


def install(root, number, name="litert", age_s=0):
    with Folder(root) as folder:
        Parts(folder).install(io.BytesIO(packed(number, name)))
    os.utime(root / f"parts/{number:064x}", (time.time() - age_s,) * 2)


def present(root):
    return sorted(int(path.name, 16) for path in (root / "parts").iterdir())


@pytest.mark.parametrize(
    "damage", [lambda data: data[:600], lambda data: data.replace(b"content", b"CONTENT"), lambda data: b""]
)
def test_a_damaged_archive_installs_nothing(tmp_path, damage):
    with Folder(tmp_path) as folder, pytest.raises(DamagedPart):
        Parts(folder).install(io.BytesIO(damage(packed(1))))
    assert present(tmp_path) == []


def test_no_file_lands_outside_its_part(tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as members:
        members.addfile(tarfile.TarInfo("../../../stray"), io.BytesIO())
    with Folder(tmp_path) as folder, pytest.raises(DamagedPart):
        Parts(folder).install(io.BytesIO(archive.getvalue()))
    assert not list(tmp_path.rglob("stray"))


def test_only_a_thorough_check_finds_changed_bytes(tmp_path):
    install(tmp_path, 1)
    install(tmp_path, 2, "numpy")
    (tmp_path / f"parts/{1:064x}/lib/x.so").write_bytes(b"CONTENT")
    with Folder(tmp_path) as folder:
        assert Parts(folder).claim(f"{1:064x}")
        assert Parts(folder).remove_damaged() == ["litert"]
    assert present(tmp_path) == [2]


def test_spare_parts_go_but_deployed_and_live_ones_stay(tmp_path):
    install(tmp_path, 1, age_s=2 * KEPT_S)
    (tmp_path / "deployments/m").mkdir()
    (tmp_path / "deployments/m/1.json").write_text(f'{{"folders": {{"litert": "/parts/{1:064x}"}}}}')
    install(tmp_path, 2, age_s=9000)
    with Folder(tmp_path) as live:
        live.pin(f"{2:064x}")
        install(tmp_path, 3, "numpy", age_s=2 * KEPT_S)
        install(tmp_path, 4, "classic", age_s=9000)
        for number in range(10, 20):
            install(tmp_path, number, age_s=100 - number)
    assert present(tmp_path) == [1, 2, 4, *range(19 - KEPT_PER_NAME, 20)]


def test_a_digest_is_remembered_until_the_file_changes(tmp_path, monkeypatch):
    path, hashed = tmp_path / "large", []
    real = digests.file_sha256
    monkeypatch.setattr(digests, "file_sha256", lambda path: hashed.append(path) or real(path))
    path.write_bytes(bytes(2 << 20))
    digests.remembered_sha256(path, tmp_path / "notes")
    assert not (tmp_path / "notes").exists(), "A file that was just written may change again unnoticed"

    monkeypatch.setattr(digests, "_SETTLED_S", 0.02)
    time.sleep(0.05)
    assert {digests.remembered_sha256(path, tmp_path / "notes") for _ in range(3)} == {real(path)}
    assert len(hashed) == 2

    before = path.stat()
    path.write_bytes(b"1" * (2 << 20))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.remembered_sha256(path, tmp_path / "notes") == real(path)
