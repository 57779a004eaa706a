"""Devices to run edge against. Nothing here touches the user's own EDGE_HOME, cache or adb server."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest

import edgehost
from edgeagent.model.write import write_model
from edgeagent.plan import Config, Part, Plan
from edgeemulator import PhoneSpec, why_unavailable
from edgeemulator.drivers import Accelerator
from edgeemulator.lab import UNSET_VARIABLES
from edgehost.provision import Connection
from edgehost.transport import find_transports
from support.models import dense_model
from support.phones import attached, gpu_environment, virtual_phones


@dataclass
class Ran:
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run_edge(*arguments, expect=0, env=None, **options):
    """Run the `edge` command. `env` is added to this process's. With `expect=None`, any exit status will do."""
    done = subprocess.run(
        [sys.executable, "-m", "edgehost", *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        **({} if "input" in options else {"stdin": subprocess.DEVNULL}),
        **options,
    )
    assert expect in (None, done.returncode), f"Exit {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return Ran(done.returncode, done.stdout, done.stderr)


@dataclass
class Target:
    """A device that this process's environment leads to."""

    name: str
    phone: object = None  # The VirtualPhone, if it is one.

    def connect(self):
        return edgehost.connect(self.name)

    def edge(self, *arguments, **options):
        return run_edge(*arguments, "--device", self.name, **options)


@contextmanager
def closed_port():
    """A loopback port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Unless a test attaches phones, the adb server is a socket that does not exist, which is never started."""
    folder = tmp_path_factory.mktemp("edge")
    with pytest.MonkeyPatch.context() as patch, closed_port() as port:
        for name in (*UNSET_VARIABLES, "EDGE_RUNTIME_LOCK", "EDGE_SSH"):
            patch.delenv(name, raising=False)
        patch.setenv("EDGE_HOME", str(folder / "home"))
        patch.setenv("EDGE_CACHE", str(folder / "cache"))
        patch.setenv("EDGE_MIRROR", f"http://127.0.0.1:{port}")
        patch.setenv("ADB_SERVER_SOCKET", f"localfilesystem:{folder}/no-adb-server")
        yield folder


@pytest.fixture(scope="session")
def shared_lab(private_folders):
    """One provisioned phone at the default API level, with a sound NNAPI stand-in. See `shared_phone`."""
    with virtual_phones(PhoneSpec(nnapi=[Accelerator()])) as lab:
        with attached(lab):
            Connection(find_transports()[0]).close()
        yield lab


@pytest.fixture
def shared_phone(shared_lab):
    """Other tests use it too: deploy under names of your own, and break only phones of your own."""
    with attached(shared_lab):
        yield Target(shared_lab.serials[0], shared_lab.phones[0])


@pytest.fixture(scope="session")
def shared_local(private_folders):
    """This computer, with one EDGE_HOME for all tests, and with the software GPU where phones can run."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ({} if why_unavailable() else gpu_environment()).items():
            patch.setenv(name, value)
        yield Target("local")


@pytest.fixture(scope="module")
def local(shared_local):
    """One connection to this computer, for a whole file of tests."""
    with shared_local.connect() as device:
        yield device


@pytest.fixture
def fresh_local(shared_local, tmp_path, monkeypatch):
    """This computer, with an empty EDGE_HOME."""
    monkeypatch.setenv("EDGE_HOME", str(tmp_path / "edge-home"))
    return shared_local


@pytest.fixture(params=["shared_local", pytest.param("shared_phone", marks=pytest.mark.phone)])
def any_device(request):
    return request.getfixturevalue(request.param)


def connection_to(name=None):
    """A running agent, with nothing above it: `with connection_to("local") as connection:`."""
    return closing(Connection(find_transports([name] if name else [])[0]))


def plan_for(backend, runtime="litert"):
    return Plan("", (Part(Config(backend, runtime=runtime)),))


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The file of two fully connected layers."""
    path = tmp_path_factory.mktemp("model") / "small.tflite"
    path.write_bytes(write_model(dense_model()).data)
    return path
