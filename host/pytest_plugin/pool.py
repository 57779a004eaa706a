"""The devices of one pytest process. Connections and the reference's process last from test to test."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pytest

from edgeagent.errors import EdgeError, LinkError
from edgeagent.locks import try_lock
from edgehost.pytest_plugin.assertions import Case, PhoneUnderTest
from edgehost.pytest_plugin.slots import Slot, find_slots
from edgehost.verify.child import Child


class Pool:
    def __init__(self, selectors: Sequence[str], found: Sequence[dict[str, Any]] | None) -> None:
        """`found` are the slots of another process, which keeps their phones running."""
        self._phones: dict[Slot, PhoneUnderTest] = {}
        with ExitStack() as running:
            try:
                self.slots = [Slot(**slot) for slot in found] if found else find_slots(selectors, running)
            except ValueError as error:
                raise pytest.UsageError(f"--edge-device: {error}") from None
            self._child = running.enter_context(closing(Child(None)))
            self._running = running.pop_all()

    @contextmanager
    def lend(self, slot: Slot, case: Case) -> Iterator[PhoneUnderTest]:
        """Waits for other processes that test on this device."""
        self._child.warm_up()
        with try_lock(slot.lock_path, math.inf) or ExitStack():
            phone = self._connected(slot)
            phone.case = case
            yield phone

    def close(self) -> None:
        with self._running:
            for phone in self._phones.values():
                phone.close()

    def _connected(self, slot: Slot) -> PhoneUnderTest:
        """An earlier test may have closed the phone, or lost its link."""
        if slot in self._phones and _answers(self._phones[slot]):
            return self._phones[slot]
        try:
            self._phones[slot] = PhoneUnderTest(slot.transport(), self._child)
        except EdgeError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        return self._phones[slot]


def _answers(phone: PhoneUnderTest) -> bool:
    try:
        phone.link.ask("agent.ping")
    except LinkError:
        return False
    return True
