import os
import platform

import pytest

from edgeemulator import EmulatorError, VirtualPhones, set_up, why_unavailable
from edgeemulator.debian import derive_sources
from support.phones import require_phones

TARGETS = """\
http://mirror.example/debian/ bookworm main
http://mirror.example/debian/ bookworm main
http://mirror.example/debian/ bookworm contrib
http://mirror.example/debian-security/ bookworm-security main
https://vendor.example/apt/ nodistro main
file:/srv/flat/ ./ $(COMPONENT)
"""


def test_backports_come_from_the_systems_own_mirror():
    assert derive_sources(TARGETS, "bookworm") == [
        "deb [arch=amd64] http://mirror.example/debian/ bookworm main",
        "deb [arch=amd64] http://mirror.example/debian/ bookworm-backports main",
    ]


def test_debian_13_needs_no_backports_and_may_be_called_stable():
    assert derive_sources("http://mirror.example/debian/ stable main\n", "trixie") == [
        "deb [arch=amd64] http://mirror.example/debian/ trixie main"
    ]


def test_other_systems_are_told_what_to_use(monkeypatch):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": "fedora", "VERSION_ID": "12"})
    with pytest.raises(EmulatorError, match=r"Debian 12 or 13.*--device local"):
        VirtualPhones()


@pytest.mark.phone
def test_user_without_root_is_told_what_to_install(monkeypatch, tmp_path):
    require_phones()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "sudo apt-get install bubblewrap" in why_unavailable()


@pytest.mark.phone
def test_unreachable_mirror_is_reported_and_installs_nothing(monkeypatch, tmp_path):
    require_phones()
    set_up()
    codename = platform.freedesktop_os_release()["VERSION_CODENAME"]
    (tmp_path / "sources.list").write_text(f"deb file:{tmp_path}/gone {codename} main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "/dev/null";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("EDGE_EMULATOR_HOME", str(tmp_path / "home"))
    with pytest.raises(EmulatorError, match=r"(?s)/gone.*edge emulator setup"):
        set_up()
    assert not (tmp_path / "home" / codename).exists()
