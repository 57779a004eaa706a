"""Starting the agent through a shell, on a device that may not have it yet.

A device that has everything costs one command. Otherwise a shell unpacks what is missing, with only the
commands that Android 7 has, and Python checks the files before they get their place.
"""

import json
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from edgeagent.errors import DamagedPart, DeviceError, LinkError
from edgehost.device.link import Link
from edgehost.payload.runner import EXIT_MEANINGS
from edgehost.progress import Progress
from edgehost.provision.bundle import Bundle, chunks_of
from edgehost.provision.lock import FetchError
from edgehost.provision.system import AGENT_MODULE, NotStarted, System
from edgehost.transport.base import Outcome, ShellTransport

# Unlike any status of the runner, Python or a shell.
_IN_USE, _NOT_INSTALLED = 109, 110


@dataclass(frozen=True)
class Launcher:
    """A way to start Python, as text for the shell."""

    way: str
    setup: str  # Commands that set its environment.
    command: str


class ShellSystem(System):
    start_advice: str  # For when Python does not start.

    def __init__(self, transport: ShellTransport, progress: Progress, root: str) -> None:
        """`root` is the private folder, as one word for the shell."""
        super().__init__(transport.name, progress)
        self.transport = transport
        self.way = ""
        self._prelude = f"umask 077; root={root}; "
        self._sent_before = transport.bytes_sent

    @property
    def bytes_sent(self) -> int:
        return self.transport.bytes_sent - self._sent_before

    @abstractmethod
    def base_bundles(self) -> list[Bundle]:
        """The parts that the agent runs from."""

    @abstractmethod
    def launchers(self, folders: Mapping[str, str]) -> list[Launcher]:
        """Best first. `folders` has each base part's, as a word for the shell."""

    def start(self) -> Link:
        bundles = self.base_bundles()
        try:
            return self._start_agent(bundles)
        except _NotInstalled:
            wanted = self._absent(bundles)
        except NotStarted:
            wanted = bundles  # A power cut or a person may have damaged them.
        try:
            self._install(bundles, wanted)
        except LinkError, FetchError:
            raise
        except DeviceError:
            # Another host may have won, and swept this one's files.
            with suppress(_NotInstalled, NotStarted):
                return self._start_agent(bundles)
            for bundle in bundles:
                bundle.forget()
            self._install(bundles, bundles)
        self._has_installed = True
        return self._start_agent(bundles)

    def erase(self) -> None:
        # Each live agent holds a lock. toybox's flock takes only a descriptor, and exits 1 if it is taken.
        done = self._run(
            'for lock in "$root"/staging/*/alive; do [ -f "$lock" ] || continue; '
            f'flock -n 0 <"$lock"; [ $? = 1 ] && exit {_IN_USE}; done; rm -rf "$root"'
        )
        if done.exit_status == _IN_USE:
            raise self._in_use()
        if done.exit_status != 0:
            raise DeviceError(
                f"Could not remove edge's folder on {self.name}: {done.stderr}. Remove it by hand."
            )

    def _start_agent(self, bundles: Sequence[Bundle]) -> Link:
        folders = {bundle.name: _installed(bundle) for bundle in bundles}
        checks = "".join(f"[ -d {folder} ] || exit {_NOT_INSTALLED}; " for folder in folders.values())
        failures = []
        for launcher in self.launchers(folders):
            agent = f'exec {launcher.command} -m {AGENT_MODULE} "$root" {launcher.command}'
            stream = self.transport.open(f"{self._prelude}{checks}{launcher.setup}; {agent}")
            try:
                link = self._greet(stream)
            except NotStarted as error:
                self.transport.check_reached(stream)
                if stream.exit_status == _NOT_INSTALLED:
                    raise _NotInstalled(
                        f"edge's files on {self.name} were removed meanwhile. Try again."
                    ) from None
                failures.append(str(error))
            else:
                self.way, self.trampoline_failure = launcher.way, failures[0] if failures else None
                return link
        raise NotStarted(f"{failures[-1]}\nRun `edge clean`, which also removes deployments, and try again.")

    def _absent(self, bundles: Sequence[Bundle]) -> list[Bundle]:
        present = self._run('ls "$root/parts"').stdout.split()
        return [bundle for bundle in bundles if bundle.id not in present]

    def _install(self, bundles: Sequence[Bundle], wanted: Sequence[Bundle]) -> None:
        from edgeagent.store.folder import INCOMING

        if not wanted:  # Another host has just installed them.
            return
        incoming = f'"$root"/{INCOMING}/{os.urandom(8).hex()}'
        folders = {bundle.name: _installed(bundle) for bundle in bundles}
        for bundle in wanted:
            folders[bundle.name] = self._push(bundle, incoming)
        try:
            self._adopt(folders, incoming)
        except NotStarted:
            self._run(f"rm -rf {incoming}")
            raise

    def _push(self, bundle: Bundle, incoming: str) -> str:
        """If this fails, or the link drops, the shell removes all of `incoming`."""
        staged = f"{incoming}/{bundle.name}"
        # With -o, tar leaves owners alone. Older ones stop before the end of their input, so cat takes the rest.
        command = (
            f"trap 'rm -rf {incoming}' EXIT; trap 'exit 1' HUP PIPE; "
            f'mkdir -p {staged} && chmod 700 "$root" && tar -x -o -f - -C {staged} && chmod -R 700 {staged}; '
            "status=$?; cat >/dev/null; [ $status = 0 ] && trap - EXIT"
        )
        with bundle.packed() as packed:
            chunks = chunks_of(packed, self.progress, f"Installing {bundle.name} on {self.name}")
            done = self.transport.run(self._prelude + command, chunks)
        if done.exit_status != 0:
            bundle.forget()
            raise DeviceError(
                f"Could not unpack {bundle.name} on {self.name}: {done.stderr[-300:]}\n"
                "Check that the device has 150 MB free, and that edge's folder is not left from `adb root`."
            )
        return staged

    def _adopt(self, folders: Mapping[str, str], incoming: str) -> None:
        from edgeagent.store import parts

        for launcher in self.launchers(folders):
            done = self._run(
                f'{launcher.setup}; exec {launcher.command} -m {parts.__name__} "$root" {incoming}'
            )
            _, started, report = done.stdout.rpartition(parts.REPORT_PREFIX)
            if started and (problem := json.loads(report)):
                raise DamagedPart(
                    f"Installing on {self.name} failed: {problem} Try another cable, or free some space."
                )
            if started:
                return
        raise NotStarted(f"Python did not start on {self.name}: {_cause(done)}\n{self.start_advice}")

    def _run(self, command: str) -> Outcome:
        return self.transport.run(self._prelude + command)


class _NotInstalled(DeviceError):
    pass


def _installed(bundle: Bundle) -> str:
    return f'"$root"/parts/{bundle.id}'


def _cause(done: Outcome) -> str:
    meaning = EXIT_MEANINGS.get(done.exit_status, f"exit status {done.exit_status}")
    return f"{meaning}. {done.stderr or done.stdout[-300:]}".strip()
