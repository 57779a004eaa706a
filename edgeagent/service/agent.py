"""The agent: serves one host on its standard streams, and never loads a driver.

    python -m edgeagent.service.agent ROOT LAUNCHER...

ROOT is the private folder for all files. LAUNCHER is the command that started this Python, without the
`-m`: workers and deployments' scripts start the same way, with the same environment.
"""

import errno
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from edgeagent.errors import DeviceError, EdgeError, WorkerCrash
from edgeagent.protocol import BEAT_INTERVAL_S, GREETING, Channel, Frame, Header, Reply, error_reply
from edgeagent.service.process import WorkerProcess
from edgeagent.store.folder import Folder

Handler = Callable[[Header, memoryview], Reply | None]

# A request `topic.name` is served by the method `op_name` of the topic's class, made with the agent.
_TOPICS = {
    "model": "edgeagent.service.store_ops:ModelOps",
    "deployment": "edgeagent.service.store_ops:DeploymentOps",
    "script": "edgeagent.service.script_ops:ScriptOps",
    "device": "edgeagent.service.store_ops:DeviceOps",
    "state": "edgeagent.service.state_ops:StateOps",
    "parts": "edgeagent.service.part_ops:PartOps",
}


class Agent:
    def __init__(self, channel: Channel, folder: Folder, launcher: list[str], cleanup: ExitStack) -> None:
        self.channel = channel
        self.folder = folder
        self.launcher = launcher
        self.cleanup = cleanup  # Unwound when the host leaves, however it leaves.
        self._workers: dict[int, WorkerProcess] = {}
        self._topics: dict[str, object] = {"agent": self}
        cleanup.callback(self._stop_workers)

    def serve(self) -> None:
        """While a request that says `more` is served, the next one is already read off the link."""
        wanted, ahead = threading.Semaphore(0), queue.SimpleQueue[Frame | Exception]()

        def read_ahead() -> None:
            try:
                while wanted.acquire():
                    ahead.put(self.channel.receive())
            except Exception as error:
                ahead.put(error)

        threading.Thread(target=read_ahead, daemon=True).start()
        more = False
        while True:
            request = ahead.get() if more else self.channel.receive()
            if isinstance(request, Exception):
                raise request
            if more := bool(request[0].get("more")):
                wanted.release()
            if reply := self._handle(*request):
                self.channel.send(*reply)
            del request, reply  # An idle agent holds no tensors.

    def _handle(self, header: Header, payload: memoryview) -> Reply | None:
        try:
            return (
                self._relay(header, payload) if "worker" in header else self._handler(header)(header, payload)
            )
        except EdgeError as error:
            return error_reply(error)
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = "Free some space on it, or run `edge clean`." if is_full else "Run `edge doctor`."
            return error_reply(DeviceError(f"The device failed in `{header['op']}`: {error}. {advice}"))

    def _handler(self, header: Header) -> Handler:
        topic, name = header["op"].split(".")
        if topic not in self._topics:
            module, kind = _TOPICS[topic].split(":")
            self._topics[topic] = getattr(import_module(module), kind)(self)
        return getattr(self._topics[topic], "op_" + name)

    def _relay(self, header: Header, payload: memoryview) -> Reply:
        worker = self._workers.get(header["worker"])
        if worker is None or worker.is_closed:
            raise WorkerCrash("The worker has ended. Prepare the model again.")
        reply, data = worker.request(header, [payload], header["timeout_s"])
        return reply, [data]

    def op_ping(self, header: Header, payload: memoryview) -> Reply:
        return {}, [payload]

    def child_environment(self, library_folder: str | None) -> dict[str, str]:
        """A `library_folder` must be named now: the linker reads its search path once, at the start."""
        env = dict(os.environ)
        if library_folder:
            env["LD_LIBRARY_PATH"] = os.pathsep.join(
                filter(None, [library_folder, env.get("LD_LIBRARY_PATH")])
            )
        return env

    def op_start_worker(self, header: Header, payload: memoryview) -> Reply:
        env = self.child_environment(header.get("library_folder"))
        command = [*self.launcher, "-m", "edgeagent.service.worker"]
        self._workers[header["id"]] = WorkerProcess(command, env, self.folder.staging)
        return {}, ()

    def op_stop_worker(self, header: Header, payload: memoryview) -> Reply:
        if worker := self._workers.pop(header["id"], None):
            worker.close()
        return {}, ()

    def op_leave(self, header: Header, payload: memoryview) -> Reply:
        """The host is done. Once this is answered, no worker, lock or staging file is left."""
        self.folder.sweep()
        self.cleanup.close()
        return {}, ()

    def _stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.close()


def _beat(channel: Channel) -> None:
    """Also notices a host that has gone while a worker hangs, on links that send no signal."""
    with suppress(OSError):
        while True:
            time.sleep(BEAT_INTERVAL_S)
            channel.send({"beat": True})
    import _thread

    _thread.interrupt_main()


def main(root: str, *launcher: str) -> None:
    import signal

    os.umask(0o077)
    for name in {"SIGHUP", "SIGTERM", "SIGINT"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.default_int_handler)
    writer = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    channel = Channel(open(0, "rb", closefd=False), writer)  # noqa: SIM115
    with suppress(EOFError, ConnectionError, KeyboardInterrupt), ExitStack() as cleanup:
        agent = Agent(channel, cleanup.enter_context(Folder(Path(root))), list(launcher), cleanup)
        writer.write(GREETING)
        channel.send({"python": sys.version.split()[0], "platform": sys.platform, "pid": os.getpid()})
        threading.Thread(target=_beat, args=(channel,), daemon=True).start()
        agent.serve()
    os._exit(0)  # Finalising would wait for the streams, which other threads hold.


if __name__ == "__main__":
    main(*sys.argv[1:])
