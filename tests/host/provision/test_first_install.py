"""From a bare phone to a running agent."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgeagent.errors import DeviceError, LinkError, Unsupported
from edgeagent.store.parts import KEPT_PER_NAME
from edgeemulator import PhoneSpec
from edgehost.provision import android, erase
from edgehost.provision.android import ROOT
from edgehost.provision.bundle import Bundle, File
from edgehost.provision.sources import agent_bundle
from edgehost.transport import find_transports
from support.devices import closed_port, connection_to, plan_for, run_edge
from support.phones import attached_phones
from support.servers import Mirror, remote_lock, serving

pytestmark = pytest.mark.phone


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """With an empty cache, and a publisher that cannot be reached."""
    with closed_port() as port:
        lock, archives = remote_lock(tmp_path / "lock.json", f"http://127.0.0.1:{port}")
        with serving(Mirror(archives)) as mirror:
            monkeypatch.setenv("EDGE_RUNTIME_LOCK", str(lock))
            monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))
            monkeypatch.setenv("EDGE_MIRROR", mirror.url)
            yield mirror


def test_one_deploy_downloads_provisions_and_deploys_on_android_7(mirror, small_model, tmp_path):
    deploy = "deploy", small_model, "--backend", "cpu", "--threads", "1", "--json"
    with attached_phones(PhoneSpec(api=24)) as lab:
        phone, root = lab.phones[0], lab.phones[0].path(ROOT)
        mirror.cut_after = 1_000_000
        assert "save it as" in run_edge(*deploy, expect=3).stderr

        first = run_edge(*deploy).json
        assert first["results"][0]["verdict"] == "pass" and first["bytes_sent"] > 20e6
        assert [name.partition("-")[0] for name in mirror.requests] == ["python", "python", "litert"]
        assert {launch.way for launch in phone.launches} == {"direct"}
        assert [path.name for path in root.parent.iterdir()] == ["edge"]
        assert [path for path in [root, *root.rglob("*")] if path.stat().st_mode & 0o077] == []
        assert list(root.glob("parts/*/edgeagent/__pycache__/protocol.*.pyc"))

        # A phone that has everything needs neither the cache nor the network.
        shutil.rmtree(tmp_path / "cache")
        mirror.files = {}
        assert run_edge(*deploy).json["bytes_sent"] < 20_000
        with connection_to() as connection:
            for _ in range(2):
                with pytest.raises(Unsupported, match=r"Could not get numpy.*404"):
                    connection.folders(plan_for("numpy"))
            assert "litert" in connection.folders(plan_for("cpu"))
        assert len(mirror.requests) == 4

        run_edge("clean", "--yes")
        assert not root.exists()
        run_edge("clean", "--yes")
        assert not root.exists() and len(mirror.requests) == 4


def test_a_push_may_be_cut_anywhere():
    """In Python's archive, near its end, in the agent's, and in LiteRT's, which the agent itself receives."""
    with attached_phones(PhoneSpec(), PhoneSpec()) as lab:
        with connection_to(lab.serials[1]) as connection:
            base_bytes = connection.bytes_sent
        phone, root = lab.phones[0], lab.phones[0].path(ROOT)

        def cut(after_bytes):
            phone.drop_link(after_bytes)
            with pytest.raises(LinkError), connection_to(phone.serial) as connection:
                connection.folders(plan_for("cpu"))
            phone.plug()

        for after_bytes in (20_000, base_bytes // 2):
            cut(after_bytes)
            deadline = time.monotonic() + 30
            while list(root.glob("incoming/*")):
                assert time.monotonic() < deadline, "The shell did not clean up"
                time.sleep(0.01)

        # What a cut between two commands leaves is swept up by the next command.
        cut(base_bytes - 100_000)
        (root / "incoming/left").mkdir()
        cut(base_bytes + 5_000_000)
        with connection_to(phone.serial) as connection:
            connection.folders(plan_for("cpu"))
            assert connection.link.ask("parts.check")["removed"] == []
            assert connection.info.launch == "trampoline"
        assert {launch.way for launch in phone.launches} == {"trampoline"}
        assert len(list(root.glob("parts/*"))) == 3
        assert list(root.glob("incoming/*")) == []


def test_damage_is_repaired_and_a_broken_trampoline_is_passed_by(small_model):
    with attached_phones(PhoneSpec(broken_trampoline=True)) as lab:
        with connection_to() as connection:
            assert connection.info.launch == "direct" and connection.system.trampoline_failure
            litert = lab.phones[0].path(connection.folders(plan_for("cpu"))["litert"])
        # As a power cut leaves files that were never written out.
        for path in (*litert.parent.glob("*/lib/libpython*.so"), litert / "libLiteRt.so"):
            path.write_bytes(b"")
        run_edge("compare", small_model, "--backend", "cpu")

        (bytecode,) = litert.parent.glob("*/edgeagent/__pycache__/protocol.*.pyc")
        bytecode.write_bytes(bytecode.read_bytes()[:100])
        run_edge("status")


def test_an_upgrade_sends_only_the_agent_and_keeps_deployments_running(small_model, monkeypatch):
    def release(number):
        files = [*agent_bundle().files(), File("edgeagent/release.py", b"")]
        monkeypatch.setattr(android, "agent_bundle", lambda: Bundle("agent", f"{number:064x}", lambda: files))

    with attached_phones() as lab:
        phone, parts = lab.phones[0], lab.phones[0].path(ROOT) / "parts"
        deployed = run_edge("deploy", small_model, "--backend", "cpu", "--threads", "1", "--json").json
        for number in range(KEPT_PER_NAME + 2):
            release(number)
            with connection_to() as connection:
                assert connection.bytes_sent < 3e6
        assert not (parts / f"{0:064x}").exists()
        np.save(phone.path("/data/local/tmp/x.npy"), np.ones((1, 8), np.float32))
        done = phone.shell(f"cd /data/local/tmp && {deployed['deployments'][0]['script']} x.npy out")
        assert done.returncode == 0, done.stderr


def test_two_hosts_may_install_at_once():
    def connect(_):
        with connection_to() as connection:
            return connection.folders(plan_for("cpu"))

    with attached_phones() as lab, ThreadPoolExecutor() as pool:
        first, second = pool.map(connect, range(2))
        assert first == second
        assert list(lab.phones[0].path(ROOT).glob("incoming/*")) == []


def test_a_full_phone_says_so_and_keeps_nothing():
    with attached_phones(PhoneSpec(storage_bytes=4 << 20)) as lab:
        with pytest.raises(DeviceError, match=r"(?s)No space left.*MB free"):
            connection_to()
        assert list(lab.phones[0].path(ROOT).glob("*/*")) == []


def test_unusable_phones_are_told_so_before_any_download(mirror):
    specs = PhoneSpec(api=23), PhoneSpec(properties={"ro.product.cpu.abilist": "armeabi-v7a,armeabi"})
    with attached_phones(*specs) as lab:
        for serial, words in zip(lab.serials, [r"older than 7\.0", "no 64-bit"], strict=True):
            with pytest.raises(DeviceError, match=words):
                connection_to(serial)
    assert mirror.requests == []


def test_clean_spares_a_phone_in_use(shared_phone):
    with connection_to(), pytest.raises(DeviceError, match="Another edge command"):
        erase(find_transports()[0])
