import pytest

from edgeemulator import EmulatorError, SdkEmulator
from edgeemulator.sdk.installation import find_sdk
from support.android_sdk import stand_in_sdk


@pytest.fixture
def lab(tmp_path):
    with stand_in_sdk(tmp_path) as lab:
        yield lab


def online(lab):
    return [phone.serial for phone in lab.phones if phone.adb("get-state").returncode == 0]


@pytest.mark.phone
def test_device_is_created_once_booted_reused_and_stopped(lab, tmp_path):
    with SdkEmulator(api=28) as emulator:
        assert (
            lab.phones[0].shell("getprop sys.boot_completed; getprop ro.build.version.sdk").stdout
            == "1\n28\n"
        )
        with SdkEmulator(api=28) as again:
            assert again.serial == emulator.serial
        assert online(lab) == [emulator.serial]
        with SdkEmulator(api=35, pages_16k=True) as other:
            assert online(lab) == [emulator.serial, other.serial]
    assert online(lab) == []
    with SdkEmulator(api=28):
        calls = (tmp_path / "calls").read_text().splitlines()
    assert [call.split()[-1] for call in calls if call.startswith("avdmanager")] == [
        "system-images;android-28;default;x86_64",
        "system-images;android-35;google_apis_ps16k;x86_64",
    ]
    assert sum("-no-window" in call for call in calls) == 3


@pytest.mark.phone
def test_emulator_that_ends_early_shows_its_log(lab, monkeypatch):
    monkeypatch.setenv("STAND_IN_BOOT", "fails")
    with pytest.raises(EmulatorError, match="requires hardware acceleration"):
        SdkEmulator()


@pytest.mark.phone
def test_emulator_that_never_boots_is_stopped(lab, monkeypatch):
    monkeypatch.setenv("STAND_IN_BOOT", "hangs")
    with pytest.raises(EmulatorError, match="did not boot within 2 s"):
        SdkEmulator(boot_timeout_s=2)
    assert online(lab) == []


def test_missing_parts_come_with_their_install_command(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    with pytest.raises(EmulatorError, match='sdkmanager "cmdline-tools;latest"'):
        find_sdk().program("avdmanager")
    with pytest.raises(EmulatorError, match='sdkmanager "system-images;android-36;google_apis_ps16k;'):
        find_sdk().system_image(36, pages_16k=True)
    with pytest.raises(ValueError, match="begin at API level 35"):
        find_sdk().system_image(34, pages_16k=True)
