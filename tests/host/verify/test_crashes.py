import time

import pytest

import edgehost
from edgeagent.errors import LinkError
from edgeagent.plan import Config
from edgehost.job import Job
from edgehost.options import Options
from edgehost.verify import Checker
from support.faults import FaultyDevice, Plant
from support.models import dense_model, saved
from support.phones import attached_phones


def test_a_crash_is_not_tried_again_until_fresh(local, tmp_path):
    path = saved(dense_model(seed=11), tmp_path)
    (first,) = FaultyDevice(local, Plant(1, "crash")).compare(path, backend="gpu:fp32").results
    assert (first.verdict, first.remembered) == ("crash", False)

    mended = FaultyDevice(local)
    again, other = mended.compare(path, backend="gpu").results
    assert (again.verdict, again.reason, again.remembered) == ("crash", first.reason, True)
    assert (other.verdict, mended.runs) == ("pass", 1)
    mended.compare(path, backend="gpu:fp32", fresh=True).assert_passed()
    mended.compare(path, backend="gpu:fp32").assert_passed()


def test_a_hang_gets_another_chance_with_more_time(local, tmp_path):
    path = saved(dense_model(seed=12), tmp_path)
    FaultyDevice(local, Plant(0, "hang")).compare(path, backend="gpu:fp32", timeout=5)
    (again,) = FaultyDevice(local).compare(path, backend="gpu:fp32", timeout=5).results
    assert (again.verdict, again.remembered) == ("timeout", True)
    FaultyDevice(local).compare(path, backend="gpu:fp32", timeout=6).assert_passed()


def connect_when_back():
    deadline = time.monotonic() + 30
    while True:
        try:
            return edgehost.connect()
        except edgehost.DeviceError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@pytest.mark.phone
def test_only_a_reboot_during_the_check_condemns_a_configuration(tmp_path):
    job = Job.load(saved(dense_model(), tmp_path), Options())
    plan = job.plan(Config("cpu"))

    def interrupt():
        raise KeyboardInterrupt

    def check_during(event, error):
        with connect_when_back() as device, pytest.raises(error):
            checker.check(device, plan, after=lambda kernel, _: (event(), kernel.select(None)))

    def check():
        with connect_when_back() as device:
            return checker.check(device, plan)

    with attached_phones() as lab, Checker(job) as checker:
        phone = lab.phones[0]
        check_during(interrupt, KeyboardInterrupt)
        phone.reboot()
        assert check().verdict == "pass"

        check_during(phone.unplug, LinkError)
        phone.plug()
        assert check().verdict == "pass"

        check_during(phone.reboot, LinkError)
        result = check()
        assert (result.verdict, result.remembered) == ("crash", True)
        assert "restarted" in result.reason
