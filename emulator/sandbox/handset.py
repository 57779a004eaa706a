"""One phone as the supervisor holds it. Its public methods are the actions of the control socket."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from edgeemulator.layout import LabFolder, cable_port
from edgeemulator.sandbox.adb_server import AdbServer
from edgeemulator.sandbox.cable import Cable
from edgeemulator.sandbox.storage import Storage
from edgeemulator.sandbox.system import System
from edgeemulator.spec import LinkSpeed
from edgeemulator.tools import Tools

# Above the ports that the adb server scans, so that it reaches a phone only through the cable.
FIRST_ADBD_PORT = 6000


class Handset:
    def __init__(
        self, lab: LabFolder, index: int, settings: Mapping[str, Any], tools: Tools, server: AdbServer
    ) -> None:
        self._index = index
        self._server = server
        self._storage = Storage(lab.phone(index), settings["storage_bytes"])
        self._system = System(lab.phone(index), tools, FIRST_ADBD_PORT + index)
        self._cable = Cable(cable_port(index), FIRST_ADBD_PORT + index, speed=None)
        self._recoveries: list[threading.Timer] = []
        self._reconnecting = threading.Lock()
        self.set_link_speed(settings["link"])
        try:
            self._system.boot()
        except BaseException:
            self.discard()
            raise

    def plug(self) -> None:
        """Put the link right, whatever was done to it or is still to come."""
        self._cancel_faults()
        self._cable.resume()
        self._system.wait_for_adbd()
        self._reconnect()
        self._server.wait_until_online(self._index)

    def unplug(self) -> None:
        self._cancel_faults()
        self._cable.unplug()
        self._server.wait_until_gone(self._index)

    def drop_link(self, after_bytes: int, for_s: float | None) -> None:
        def drop() -> None:
            self._cable.unplug()
            self._recover_after(for_s, self._reconnect)

        self._arm(after_bytes, drop)

    def stall_link(self, after_bytes: int, for_s: float | None) -> None:
        def stall() -> None:
            self._cable.stall()
            self._recover_after(for_s, self._cable.resume)

        self._arm(after_bytes, stall)

    def set_link_speed(self, speed: Mapping[str, float] | None) -> None:
        self._cable.speed = LinkSpeed(**speed) if speed else None

    def bytes_carried(self) -> int:
        return self._cable.bytes_carried

    def power_off(self) -> None:
        self._system.halt()
        self.unplug()

    def power_on(self) -> None:
        self._system.boot()
        self.plug()

    def set_free_space(self, free_bytes: int | None) -> None:
        self._storage.set_free_space(free_bytes)

    def discard(self) -> None:
        self._cancel_faults()
        self._system.halt()
        self._storage.release()

    def _reconnect(self) -> None:
        with self._reconnecting:
            if not self._cable.plugged:
                # Until the server has noticed the cut, it still lists the phone as online.
                self._server.wait_until_gone(self._index)
                self._cable.plug()
                self._server.announce(self._index)

    def _arm(self, after_bytes: int, fault: Callable[[], None]) -> None:
        if after_bytes > 0:
            self._cable.after_bytes(after_bytes, fault)
        else:
            fault()

    def _recover_after(self, delay_s: float | None, recover: Callable[[], None]) -> None:
        if delay_s is not None:
            recovery = threading.Timer(delay_s, recover)
            self._recoveries.append(recovery)
            recovery.start()

    def _cancel_faults(self) -> None:
        self._cable.disarm()
        for recovery in self._recoveries:
            recovery.cancel()
            recovery.join()
        self._recoveries.clear()
