import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.errors import DeviceError
from edgehost.transport.adb.facts import Facts
from edgehost.transport.adb.listing import Listed, fix_for, parse_devices, state_in_refusal


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "R58M123ABC             device usb:1-4 product:beyond1 model:SM_G973F device:beyond1 transport_id:7",
            Listed("R58M123ABC", "device", "SM G973F", "7"),
        ),
        (
            "R58M123ABC             unauthorized usb:1-4 transport_id:2",
            Listed("R58M123ABC", "unauthorized", "", "2"),
        ),
        (
            "0123456789ABCDEF       no permissions (user in plugdev group; are your udev rules wrong?); "
            "see [http://developer.android.com/tools/device.html] usb:1-1 transport_id:3",
            Listed("0123456789ABCDEF", "no permissions", "", "3"),
        ),
        (
            "adb-R58M-x1 (2)._adb-tls-connect._tcp device product:a model:Pixel_8 device:shiba transport_id:9",
            Listed("adb-R58M-x1 (2)._adb-tls-connect._tcp", "device", "Pixel 8", "9"),
        ),
        ("(no serial number)     offline transport_id:1", Listed("(no serial number)", "offline", "", "1")),
        ("10.0.0.5:5555\tdevice", Listed("10.0.0.5:5555", "device")),
        ("ABC                    levitating transport_id:4", Listed("ABC", "levitating", "", "4")),
    ],
)
def test_each_form_of_line(line, expected):
    assert parse_devices(f"{line}\r\n\n") == [expected]


@given(st.text())
def test_any_text_gives_one_entry_per_line(text):
    assert len(parse_devices(text)) == sum(bool(line.strip()) for line in text.splitlines())


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        ("device unauthorized.\nThis adb server's $ADB_VENDOR_KEYS is not set", "USB debugging prompt"),
        ("device offline", "adb reconnect offline"),
        ("device offline (no transport)", "adb reconnect offline"),
        ("insufficient permissions for device: missing udev rules?", "udev"),
        ("device still authorizing", "few seconds"),
    ],
)
def test_each_refusal_has_its_fix(refusal, words):
    assert words in fix_for(state_in_refusal(refusal))


def facts(**properties):
    text = "".join(f"[{key.replace('_', '.')}]: [{value}]\r\n" for key, value in properties.items())
    return Facts.parse("P", "[persist.history]: [one\ntwo]\n" + text)


def test_facts_of_an_old_and_a_new_phone():
    new = facts(
        ro_product_manufacturer="Google",
        ro_product_model="Pixel 8",
        ro_soc_manufacturer="Google",
        ro_soc_model="Tensor G3",
    )
    assert (new.model, new.soc, new.is_emulator) == ("Google Pixel 8", "Google Tensor G3", False)
    old = facts(
        ro_product_manufacturer="OnePlus",
        ro_product_model="ONEPLUS A3003",
        ro_soc_model="unknown",
        ro_board_platform="msm8996",
    )
    assert (old.model, old.soc) == ("ONEPLUS A3003", "msm8996")


def test_an_emulator_that_translates_arm_gets_its_own_abi():
    assert facts(ro_product_cpu_abilist="x86_64,x86,arm64-v8a").abi == "x86_64"


def test_unusable_phones_are_told_so():
    with pytest.raises(DeviceError, match=r"no 64-bit programs \(it offers armeabi-v7a,armeabi\)"):
        _ = facts(ro_product_cpu_abilist="armeabi-v7a,armeabi").abi
    with pytest.raises(DeviceError, match=r"older than 7\.0"):
        _ = facts(ro_build_version_sdk="23").api
    with pytest.raises(DeviceError, match="not running Android"):
        _ = facts().api
