import pytest

from edgeagent.errors import DeviceError, InputError
from edgeemulator import PhoneSpec
from edgehost.provision import Connection
from edgehost.transport import find_transports
from support.devices import closed_port, run_edge
from support.phones import attached_phones
from support.servers import ScriptedAdbServer, scripted_adb, serving

TWO = "AAA111 device transport_id:1\nBBB222 unauthorized transport_id:2\n"


def names(*selectors):
    return [transport.name for transport in find_transports(selectors)]


def test_the_only_phone_is_the_default(monkeypatch):
    with scripted_adb(monkeypatch, "AAA111 device transport_id:1\n"):
        assert names() == ["AAA111"]


def test_no_phone_never_means_local(monkeypatch):
    with scripted_adb(monkeypatch):
        for selectors in ((), ("all",)):
            with pytest.raises(DeviceError, match="No phone is attached"):
                names(*selectors)


def test_several_phones_need_a_choice(monkeypatch):
    with scripted_adb(monkeypatch, TWO):
        with pytest.raises(InputError, match="AAA111, BBB222"):
            names()
        monkeypatch.setenv("ANDROID_SERIAL", "BBB222")
        assert names() == ["BBB222"]
        assert names("AAA111") == ["AAA111"]


def test_selectors_add_up_without_repeats(monkeypatch):
    with scripted_adb(monkeypatch, TWO):
        assert names("BBB222", "local", "all", "ssh://pi@board") == [
            "BBB222",
            "local",
            "AAA111",
            "ssh://pi@board",
        ]


def test_local_needs_no_adb_server():
    assert names("local") == ["local"]


def test_a_mistyped_serial_suggests_the_right_one(monkeypatch):
    with scripted_adb(monkeypatch, TWO), pytest.raises(DeviceError, match="Did you mean 'AAA111'"):
        names("AAA11")


def test_a_phone_that_is_not_ready_fails_with_its_fix(monkeypatch):
    with (
        scripted_adb(
            monkeypatch, TWO, refusals={"host:transport:BBB222": "device unauthorized.\nMore lines"}
        ),
        pytest.raises(DeviceError, match=r"BBB222 is not ready \(unauthorized\). Unlock it"),
    ):
        Connection(find_transports(["all"])[1])


def test_phones_that_share_a_serial_are_told_apart(monkeypatch):
    listing = "0123 device transport_id:4\n0123 offline transport_id:6\n"
    with scripted_adb(monkeypatch, listing, refusals={"host:transport-id:6": "device offline"}):
        assert names("all") == ["0123#4", "0123#6"]
        with pytest.raises(DeviceError, match="offline"):
            Connection(find_transports(["0123#6"])[0])


def test_a_server_that_is_down_costs_only_its_own_phones():
    with serving(ScriptedAdbServer(TWO)) as rack, closed_port() as down:
        up, down = f"adb://127.0.0.1:{rack.port}", f"adb://127.0.0.1:{down}"
        found = find_transports([up, down])
    assert [transport.name for transport in found] == [f"{up}/AAA111", f"{up}/BBB222", down]
    with pytest.raises(DeviceError, match="No adb server answers"):
        Connection(found[2])


def test_a_wireless_address_that_fails_says_how_to_pair(monkeypatch):
    answers = {
        "host:connect:phone.example:5555": "failed to connect to 'phone.example:5555': Connection refused"
    }
    with scripted_adb(monkeypatch, answers=answers), pytest.raises(DeviceError, match=r"refused.*adb pair"):
        names("phone.example:5555")


@pytest.mark.parametrize(
    "url",
    [
        "ssh://",
        "ssh://pi@board:port",
        "ssh://-oProxyCommand=x",
        "ssh://pi:secret@board",
        "adb://",
        "adb://a:b",
    ],
)
def test_a_bad_address_is_bad_usage(url):
    with pytest.raises(InputError) as raised:
        names(url)
    assert "secret" not in str(raised.value)


def test_devices_gives_each_state_its_fix(monkeypatch):
    listing = (
        "A unauthorized transport_id:1\nB offline\nC no permissions (missing udev rules?); see [x] usb:1-1\n"
    )
    with scripted_adb(monkeypatch, listing):
        lines = run_edge("devices").stdout.splitlines()
    assert [line.split()[:2] for line in lines[1::2]] == [
        ["A", "unauthorized"],
        ["B", "offline"],
        ["C", "no"],
    ]
    assert ["prompt" in lines[2], "reconnect" in lines[4], "udev" in lines[6]] == [True] * 3


@pytest.mark.phone
def test_a_phone_on_both_cable_and_wifi_counts_once():
    with attached_phones(PhoneSpec(), PhoneSpec(properties={"ro.product.cpu.abilist": "x86"})) as lab:
        # The server dials this address, inside the phones' own network.
        (wireless,) = find_transports(["127.0.0.1:5555"])
        assert wireless.run("getprop ro.serialno").stdout == "VIRTUAL0001\n"
        assert sorted(names("all")) == lab.serials
        states = {phone["serial"]: phone["state"] for phone in run_edge("devices", "--json").json["devices"]}
    assert states == {"127.0.0.1:5555": "duplicate", "emulator-5554": "device", "emulator-5556": "unusable"}
