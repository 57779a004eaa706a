import subprocess
import sys

import numpy as np
import pytest

from edgeagent.errors import DeviceError
from edgehost.provision import erase
from edgehost.provision.sources import package_folder
from edgehost.transport import find_transports
from support.boards import PYTHON, running_board
from support.devices import closed_port, connection_to, plan_for, run_edge


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    with running_board(tmp_path_factory.mktemp("board")) as board, pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGE_SSH", board.client)
        yield board


def test_deploy_script_and_clean(board, small_model, tmp_path):
    report = run_edge(
        "deploy", small_model, "--backend", "cpu,numpy", "--threads", "1", "-d", board.url, "--json"
    ).json
    assert [result["verdict"] for result in report["results"]] == ["pass", "pass"]
    assert [device["python"][:5] for device in report["devices"].values()] == ["3.11."]
    root = board.home / ".local/share/edge/device"
    assert root.stat().st_mode & 0o777 == 0o700

    np.save(tmp_path / "x.npy", np.ones((1, 8), np.float32))
    subprocess.run(
        [report["deployments"][0]["script"], tmp_path / "x.npy", tmp_path / "out"], env={}, check=True
    )
    assert np.load(tmp_path / "out/x.npz")["output"].shape == (1, 8)

    with connection_to(board.url) as connection:
        assert connection.folders(plan_for("cpu"))["litert"].startswith(str(root))
        assert connection.bytes_sent < 2000
        with pytest.raises(DeviceError, match="Another edge command"):
            erase(connection.transport)
    erase(find_transports([board.url])[0])
    assert not root.exists()


def test_all_of_the_agent_imports_on_a_boards_python(board):
    """Python 3.14 lets an annotation name what is defined later, and 3.11 does not."""
    root = package_folder("edgeagent").parent
    files = (root / "edgeagent").rglob("[!_]*.py")
    modules = [".".join(file.relative_to(root).with_suffix("").parts) for file in files]
    subprocess.run([PYTHON, "-B", "-c", f"import {', '.join(modules)}"], cwd=root, check=True)


def test_a_board_without_python_or_litert_is_told_so(board, tmp_path):
    with pytest.raises(DeviceError, match=r"needs Python 3\.11"):
        connection_to(f"{board.address}/no/such/python")
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o700)
    with (
        connection_to(f"{board.address}{bare}") as connection,
        pytest.raises(DeviceError, match="pip install"),
    ):
        connection.folders(plan_for("cpu"))


def test_a_refused_login_and_a_closed_port_give_the_clients_words(board):
    with pytest.raises(DeviceError, match=r"(?s)Permission denied.*ssh-copy-id"):
        connection_to(board.url.replace("pi@", "other@"))
    with closed_port() as port, pytest.raises(DeviceError, match="Connection refused"):
        connection_to(f"ssh://pi@127.0.0.1:{port}")
