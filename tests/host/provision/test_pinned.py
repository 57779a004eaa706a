import io
import re
import tarfile
import tomllib
from pathlib import Path

import pytest

from edgehost.payload.runner import ABIS
from edgehost.provision.lock import ANDROID_LOCK, read_lock
from edgehost.provision.pinned import python_files

DYNLOAD = "lib/python3.14/lib-dynload/{}.cpython-314-aarch64-linux-android.so"
KEPT = [
    "lib/libpython3.14.so",
    "lib/libcrypto_python.so",
    "lib/python3.14/LICENSE.txt",
    "lib/python3.14/_sysconfigdata__android_aarch64-linux-android.py",
    "lib/python3.14/unittest/case.py",
    *map(DYNLOAD.format, ["_hashlib", "_ctypes", "_struct", "zlib"]),
]
DROPPED = [
    "include/python3.14/Python.h",
    *(
        f"lib/{name}.so"
        for name in ["libcrypto", "libssl", "libsqlite3", "libpython3", "ossl-modules/legacy"]
    ),
    "lib/python3.14/test/test_os.py",
    "lib/python3.14/config-3.14-aarch64-linux-android/Makefile",
    *map(DYNLOAD.format, ["_testcapi", "_ctypes_test", "xxlimited", "_xxtestfuzz", "_ssl"]),
]


def test_the_official_layout_is_trimmed(tmp_path):
    with tarfile.open(tmp_path / "python.tar.gz", "w:gz") as archive:
        for name in [
            *(f"./prefix/{path}" for path in KEPT + DROPPED),
            "./testbed/prefix/lib/x.py",
            "./android.py",
        ]:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        link = tarfile.TarInfo("./prefix/lib/libsqlite3.so.0")
        link.type, link.linkname = tarfile.SYMTYPE, "libsqlite3_python.so"
        archive.addfile(link)
    assert [file.path for file in python_files(tmp_path / "python.tar.gz", "arm64-v8a")] == ["runner", *KEPT]


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize("part", ["python", "litert", "classic", "classic-gpu", "numpy"])
def test_each_part_is_pinned_for_each_abi(part, abi):
    artifact = read_lock(ANDROID_LOCK).find(part, abi)
    assert re.fullmatch("[0-9a-f]{64}", artifact.sha256)
    if part != "numpy":
        assert re.fullmatch(rf"https://\S+/{re.escape(artifact.file)}", artifact.url)


def test_phones_get_the_litert_of_the_reference():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    version = (
        read_lock(ANDROID_LOCK).find("litert", "arm64-v8a").file.removeprefix("litert-").removesuffix(".aar")
    )
    assert f"ai-edge-litert=={version}" in project["dependencies"]
