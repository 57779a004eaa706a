"""A short form of benchmarks/mishaps.py, and what it has found."""

import signal

import pytest

from support.mishaps.campaign import Campaign
from support.mishaps.faults import FAULTS, Fault
from support.mishaps.rig import Rig
from support.phones import require_phones

pytestmark = pytest.mark.phone
BY_NAME = {fault.name: fault for fault in FAULTS}


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    require_phones()
    with Rig(tmp_path_factory.mktemp("rig"), api=35) as rig:
        campaign = Campaign(rig, seed=0)
        for task in ("provision", "deploy", "run", "bench", "rollback"):
            assert campaign.play(task, faults=[]) == []
        yield campaign


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("provision", ["reboot"]),
        ("deploy", ["driver: miscompute", "heat"]),
        ("deploy", ["driver: crash", "competing command"]),
        ("deploy", ["host killed"]),
        ("rollback", ["link drop"]),
        ("run", ["agent killed", "full disk"]),
        ("run", ["Ctrl-C"]),
        ("bench", ["worker killed", "low battery"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_everything_holds(campaign, task, names):
    assert campaign.play(task, [BY_NAME[name] for name in names]) == []


def test_a_host_that_is_killed_while_it_packs_leaves_nothing(campaign):
    def kill_while_packing(round_):
        if not any(campaign.rig.cache.glob("parts/*.staging/.*.part")):
            return False
        round_.command.signal(signal.SIGKILL)

    campaign.play("deploy", [])
    campaign.rig.wipe(cache=True)
    del campaign.busy_s["provision"]  # The fault is then due from the start.
    assert campaign.play("provision", [Fault("killed while packing", 1, kill_while_packing)]) == []
    assert campaign.tally.faults["killed while packing"] == 1


def test_the_campaign_notices_a_wrong_model_and_a_stray_file(campaign, monkeypatch):
    monkeypatch.setattr("support.mishaps.campaign.EXIT_GRACE_S", 0)
    campaign.play("deploy", [])
    campaign.rig.answers[campaign.deployed["model_sha256"]] += 1
    (campaign.rig.root / "models/.stray.part").touch()
    problems = "\n".join(campaign.play("run", []))
    assert "a wrong output" in problems
    assert "the deployment gives wrong outputs" in problems
    assert "left behind: file" in problems
