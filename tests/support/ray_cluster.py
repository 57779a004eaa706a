"""Runs `edge` against a Ray cluster on this machine, inside a network namespace that has only loopback.

Ray has an environment folder of its own, so that its packages stay out of every other test. As a script, this is
the inside of the namespace: ray_cluster.py ADB_ADDRESSES EDGE_ARGUMENTS..., with one node for each address.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from edgeemulator.tools import UNSHARE

PACKAGES = Path(__file__).parents[2] / ".venv/ray"
MISSING = "Ray is missing: run `make ray`"
UNTIMED = ("model", "backend", "threads", "verdict", "error", "delegated_nodes", "inputs")
SETTINGS = {
    "PYTHONPATH": str(PACKAGES),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system: use loopback, and do not look for another address.
    "RAY_enable_worker_prestart": "0",
}


def edge_on_cluster(labs, *arguments):
    """Each lab's phones are attached to a node of their own. `edge` itself sees none."""
    addresses = json.dumps([lab.adb_address for lab in labs])
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        return subprocess.run(
            [*UNSHARE, sys.executable, "-P", __file__, addresses, *map(str, arguments)],
            env=os.environ | SETTINGS | {"RAY_TMPDIR": folder},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


def rows_by_device(report):
    """The rows of a JSON report, without their timings and the name of their host."""
    rows = {device: [] for device in report["devices"]}
    for row in report["results"]:
        serial, runs = row["device"].partition("@")[0], (row["latency_ms"] or {}).get("runs")
        rows[row["device"]].append([serial, runs, *(row[key] for key in UNTIMED)])
    return rows


def _inside(addresses, *arguments):
    from edgeemulator.sandbox.supervisor import raise_private_loopback

    raise_private_loopback()
    from ray.cluster_utils import Cluster

    cluster = Cluster(enable_token_auth=False)  # A token would be written into the home folder.
    for address in json.loads(addresses):
        os.environ["ADB_SERVER_SOCKET"] = address
        # Counts that are given are not looked for.
        cluster.add_node(
            num_cpus=0,
            num_gpus=0,
            resources={"TPU": 0},
            object_store_memory=80 << 20,
            include_dashboard=False,
            node_ip_address="127.0.0.1",
            wait=False,
        )
    cluster.wait_for_nodes()
    os.environ["ADB_SERVER_SOCKET"] = f"localfilesystem:{os.environ['RAY_TMPDIR']}/no-adb-server"
    status = subprocess.call([sys.executable, "-m", "edgehost", *arguments, "--ray", cluster.address])
    os._exit(status)  # This is the namespace's first process, so the cluster ends with it.


if __name__ == "__main__":
    _inside(*sys.argv[1:])
