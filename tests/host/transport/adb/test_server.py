import json
import subprocess
import sys
from pathlib import Path

import pytest

from edgeagent.errors import DeviceError, InputError
from edgeemulator.tools import UNSHARE
from edgehost.transport.adb.server import AdbServer
from support.devices import closed_port
from support.phones import require_phones


@pytest.mark.parametrize(
    ("environment", "address", "may_start"),
    [
        ({}, ("127.0.0.1", 5037), True),
        ({"ANDROID_ADB_SERVER_PORT": "5038"}, ("127.0.0.1", 5038), True),
        ({"ANDROID_ADB_SERVER_ADDRESS": "rack.example"}, ("rack.example", 5037), False),
        ({"ANDROID_ADB_SERVER_HOST": "rack.example"}, ("rack.example", 5037), False),
        (
            {"ADB_SERVER_SOCKET": "tcp:rack.example:7", "ANDROID_ADB_SERVER_PORT": "9"},
            ("rack.example", 7),
            False,
        ),
        ({"ADB_SERVER_SOCKET": "tcp:5040"}, ("127.0.0.1", 5040), True),
        ({"ADB_SERVER_SOCKET": "tcp:[2001:db8::1]:7"}, ("2001:db8::1", 7), False),
        ({"ADB_SERVER_SOCKET": "localfilesystem:/run/a:b"}, "/run/a:b", False),
        ({"ADB_SERVER_SOCKET": "localabstract:adb"}, "\0adb", False),
    ],
)
def test_the_variables_are_read_as_adb_reads_them(environment, address, may_start):
    assert AdbServer.from_environment(environment) == AdbServer(address, may_start)


@pytest.mark.parametrize("spec", ["5037", "tcp:host", "tcp:host:99999", "vsock:2:5037", "localfilesystem:"])
def test_a_bad_address_is_named(spec):
    with pytest.raises(InputError, match="ADB_SERVER_SOCKET"):
        AdbServer.from_environment({"ADB_SERVER_SOCKET": spec})


def test_a_remote_server_that_is_down_is_named():
    with (
        closed_port() as port,
        pytest.raises(DeviceError, match=f"No adb server answers at 127.0.0.1:{port}"),
    ):
        AdbServer(("127.0.0.1", port)).query("host:version")


def in_private_network(*arguments, environment=()):
    """Whatever the script starts ends with it, and nothing else can reach its ports."""
    require_phones()
    script = Path(__file__).with_name("private_network.py")
    done = subprocess.run(
        [*UNSHARE, "env", *environment, sys.executable, script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.phone
def test_a_server_on_this_computer_is_started(tmp_path):
    environment = [
        "ADB_SERVER_SOCKET=tcp:5099",
        "ADB_USB=0",
        "ADB_MDNS=0",
        "ADB_EMU=0",
        f"HOME={tmp_path}",
        f"TMPDIR={tmp_path}",
    ]
    assert in_private_network("-", "devices", "--json", environment=environment)["devices"] == []


@pytest.mark.phone
def test_a_phone_behind_a_server_on_tcp(shared_phone, shared_lab, small_model):
    arguments = "compare", small_model, "--backend", "cpu", "--device", "adb://127.0.0.1:5099", "--json"
    (result,) = in_private_network(shared_lab.adb_socket, *arguments)["results"]
    assert (result["device"], result["verdict"]) == (f"adb://127.0.0.1:5099/{shared_phone.name}", "pass")
