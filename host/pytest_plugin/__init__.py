"""The pytest plugin. Every pytest run loads this module, so the rest is imported only when a test needs it."""

# pytest 8.3 evaluates the annotations of a fixture, and these name what is not imported yet.
from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from edgehost.pytest_plugin.assertions import PhoneUnderTest
    from edgehost.pytest_plugin.pool import Pool
    from edgehost.pytest_plugin.slots import Slot

_MARKERS = (
    "edge_backends(*names, optional=False): run the test once for each backend. "
    "An optional one is skipped where it is unsupported.",
    "edge_api(min=None, max=None): skip the test except on Android of these API levels.",
)
_POOL = pytest.StashKey["Pool"]()
_SLOTS = "edge_slots"  # In what pytest-xdist sends to its workers.


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("edge", "models on Android phones")
    group.addoption(
        "--edge-device",
        action="append",
        metavar="DEVICE",
        help="Where `edge_device` tests run: a serial, all, local, ssh://user@host, virtual[:api=28,phones=2,...] "
        "or sdk[:api=35,16k]. May be repeated. Default: ANDROID_SERIAL, else the only phone.",
    )
    group.addoption("--edge-skip-missing", action="store_true", help="Skip the tests of a missing device.")
    group.addoption("--edge-update", action="store_true", help="Store expected outputs anew.")
    parser.addini("edge_devices", "The default for --edge-device.", type="args")


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """With pytest-xdist, the controller finds and starts the devices, so that all workers see the same."""
    if _selectors(node.config):
        node.workerinput[_SLOTS] = [vars(slot) for slot in _pool(node.config).slots]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "edge_device" in metafunc.fixturenames:
        has_xdist = metafunc.config.pluginmanager.hasplugin("xdist")
        devices = [
            pytest.param(slot, id=slot.name, marks=[pytest.mark.xdist_group(slot.group)] if has_xdist else [])
            for slot in _pool(metafunc.config).slots
        ]
        metafunc.parametrize("edge_device", devices, indirect=True)
    if "edge_backend" in metafunc.fixturenames:
        markers = list(metafunc.definition.iter_markers("edge_backends"))
        optional = {name: marker.kwargs.get("optional", False) for marker in markers for name in marker.args}
        if markers and (not optional or any(marker.kwargs.keys() - {"optional"} for marker in markers)):
            pytest.fail('Write the marker as edge_backends("cpu", "gpu", optional=False).', pytrace=False)
        if optional:
            mark = pytest.mark.edge_backends
            backends = [
                pytest.param(name, marks=mark(name, optional=flag)) for name, flag in optional.items()
            ]
            metafunc.parametrize("edge_backend", backends, indirect=True)


@pytest.fixture
def edge_backend(request: pytest.FixtureRequest) -> str | None:
    """This test's backend, from the `edge_backends` marker. None without one."""
    return getattr(request, "param", None)


@pytest.fixture
def edge_device(request: pytest.FixtureRequest, edge_backend: str | None) -> Iterator[PhoneUnderTest]:
    """A connected `edgehost.Phone` with assertions. No other test has it meanwhile."""
    from edgehost.pytest_plugin.assertions import Case

    slot: Slot = request.param
    config, node = request.config, request.node
    if slot.missing and config.getoption("edge_skip_missing"):
        pytest.skip(slot.missing)
    if slot.missing:
        pytest.fail(f"{slot.missing}\nTo skip such tests, pass --edge-skip-missing.", pytrace=False)
    markers = [marker for marker in node.iter_markers("edge_backends") if edge_backend in marker.args]
    is_optional = any(marker.kwargs.get("optional") for marker in markers)
    with _pool(config).lend(slot, Case(edge_backend, is_optional, config.getoption("edge_update"))) as phone:
        for marker in node.iter_markers("edge_api"):
            _require_api(phone, *marker.args, **marker.kwargs)
        yield phone
        node.user_properties += phone.case.properties()


def _require_api(phone: PhoneUnderTest, min: int | None = None, max: int | None = None) -> None:
    if (api := phone.info.api) is None:
        pytest.skip(f"{phone.name} is not Android.")
    if not (min or api) <= api <= (max or api):
        pytest.skip(f"{phone.name} has API {api}, and this test is for {min or 'any'} to {max or 'any'}.")


def _selectors(config: pytest.Config) -> list[str]:
    return config.getoption("edge_device") or config.getini("edge_devices")


def _pool(config: pytest.Config) -> Pool:
    if _POOL not in config.stash:
        from edgehost.pytest_plugin.pool import Pool

        pool = config.stash[_POOL] = Pool(_selectors(config), getattr(config, "workerinput", {}).get(_SLOTS))
        config.add_cleanup(pool.close)
    return config.stash[_POOL]
