import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["support.devices"]

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "edge", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("edge")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With EDGE_NO_SKIPS set, a test that lacks its phone, GPU or corpus fails."""
    report = yield
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("EDGE_NO_SKIPS") and not item.get_closest_marker("optin"):
        report.outcome = "failed"
        report.longrepr = f"Skipped although EDGE_NO_SKIPS is set: {report.longrepr[-1]}"
    return report
