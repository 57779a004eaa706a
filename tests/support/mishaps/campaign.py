"""Rounds of one command, a few faults at random moments of it, and a check of all that must still hold."""

import random
import re
import shutil
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import edgehost
from edgeemulator import LinkSpeed
from support.mishaps.faults import FAULTS
from support.mishaps.processes import Command
from support.mishaps.rig import SAMPLES, Rig

NAME = "m"
TASKS = {"provision": 2, "deploy": 3, "rollback": 5, "run": 4, "bench": 3}
SLOW_LINK = LinkSpeed(10e6, 0.015)  # On a fast one, a rollback is over before a fault can strike.
MAX_FAULTS_PER_ROUND = 4
EXIT_GRACE_S = 5  # For processes that have been told to end, on a busy computer.
_POLL_S = 0.01


@dataclass
class Tally:
    """A fault counts only if it struck while its command ran."""

    faults: Counter = field(default_factory=Counter)
    tasks: Counter = field(default_factory=Counter)
    statuses: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)


class Campaign:
    """The seed fixes the draws. Which moment of a command a delay meets is up to the scheduler."""

    def __init__(self, rig: Rig, seed, faults=FAULTS):
        self.rig, self.faults = rig, faults
        self.random = random.Random(seed)
        self.tally = Tally()
        self.deployed = None  # As `edge status` last showed it.
        self.busy_s = {}  # How long each task uses the link when nothing goes wrong.

    def play(self, task=None, faults=None):
        task = task or self.random.choices(list(TASKS), list(TASKS.values()))[0]
        if task != "provision" and not (
            self.deployed and (task != "rollback" or self.deployed["earlier_versions"])
        ):
            task = "deploy"
        if faults is None:
            count = self.random.randint(1, MAX_FAULTS_PER_ROUND) if task in self.busy_s else 0
            faults = self.random.choices(self.faults, [fault.weight for fault in self.faults], k=count)
        round_ = Round(self, task, faults)
        problems = round_.play()
        self.tally.faults.update(fault.name for fault in round_.struck)
        self.tally.tasks[task] += len(round_.struck)
        self.tally.statuses[round_.command.status] += 1
        story = f"{task} on API {self.rig.phone.api} with {[fault.name for fault in round_.struck]}"
        self.tally.violations += [f"{story}: {problem}" for problem in problems]
        return problems


class Round:
    def __init__(self, campaign, task, faults):
        self.rig, self.phone, self.random = campaign.rig, campaign.rig.phone, campaign.random
        self.struck = []
        self._campaign, self._task = campaign, task
        uses_driver = self.phone.api >= 29 and task != "rollback"
        drivers = [fault for fault in faults if fault.is_driver and uses_driver]
        # A run trusts its backend, so a driver that miscomputes is for the commands that check.
        self._driver = next((one for one in drivers if task != "run" or "miscompute" not in one.name), None)
        self._timed = sorted((one for one in faults if not one.is_driver), key=lambda one: one.ends_host)
        self._rivals = []
        self._contenders = set()  # Models that a competing deploy may have installed.
        self._out = self.rig.folder / "out"

    def play(self):
        """Returns what went wrong."""
        shutil.rmtree(self._out, ignore_errors=True)
        if self._task == "provision":
            self.rig.wipe(cache=self.random.random() < 0.1)
            self._campaign.deployed = None
        self._before = self._campaign.deployed
        if self._task == "rollback":
            self.phone.set_link_speed(SLOW_LINK)
        if self._driver:
            self._driver.strike(self)
            self.struck.append(self._driver)
        self._launch_and_strike()
        problems = [problem for command in (self.command, *self._rivals) for problem in self._judge(command)]
        self.rig.mend()
        try:
            with edgehost.connect() as device:
                problems += self._check_outputs(device)
                problems += self._check_deployment(device)
        except edgehost.EdgeError as error:
            problems.append(f"the next command failed: {error}")
        deadline = time.monotonic() + EXIT_GRACE_S
        while (left := self.rig.leftovers()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return problems + [f"left behind: {item}" for item in left]

    def start_rival(self):
        choices = [["status"], ["status"]]
        if self._before:
            choices.append(["run", self.rig.paths[self._before["model_sha256"]], "--inputs", self.rig.inputs])
        if self._task != "run":
            self._contenders.add(model := self.rig.new_model())
            choices.append(
                ["deploy", self.rig.paths[model], "--name", NAME, "--backend", "cpu", "--threads", 1]
            )
        self._rivals.append(Command(self.random.choice(choices), self.rig.environment))

    def _arguments(self):
        rig, limit = self.rig, ["--timeout", 3] * bool(self._driver and "hang" in self._driver.name)
        backends = [
            "--backend",
            "cpu,nnapi" if self._driver or self.random.random() < 0.2 else "cpu",
            "--threads",
            1,
        ]
        if self._task == "rollback":
            return ["rollback", NAME]
        if self._task == "run":
            self._model = self._before["model_sha256"]
            target = [rig.paths[self._model], "--backend", "nnapi"] if self._driver else [NAME]
            return ["run", *target, "--inputs", rig.inputs, "--out", self._out, *limit]
        self._model = rig.new_model()
        if self._task == "bench":
            return ["bench", rig.paths[self._model], *backends, "--runs", 200, "--cool", 0.5, *limit]
        return ["deploy", rig.paths[self._model], "--name", NAME, *backends, *limit]

    def _launch_and_strike(self):
        """Most of a command's time goes on starting Python, so delays count from its first use of the link."""
        busy_s = self._campaign.busy_s
        moments = sorted(self.random.uniform(0, busy_s.get(self._task, 0)) for _ in self._timed)
        waiting = list(zip(moments, self._timed, strict=True))
        idle_bytes = self.phone.bytes_carried
        self.command = Command(self._arguments(), self.rig.environment)
        while self.command.is_running and self.phone.bytes_carried == idle_bytes:
            time.sleep(_POLL_S)
        started = time.monotonic()
        while waiting and self.command.is_running:
            for moment, fault in list(waiting):
                is_due = time.monotonic() - started >= moment and self.command.is_running
                if is_due and fault.strike(self) is not False:
                    waiting.remove((moment, fault))
                    self.struck.append(fault)
            time.sleep(_POLL_S)
        self.command.finish()
        if self.command.status == 0 and not any(fault.cause for fault in self.struck):
            taken_s = time.monotonic() - started
            busy_s[self._task] = (min(busy_s.get(self._task, taken_s), taken_s) + taken_s) / 2
        for rival in self._rivals:
            rival.finish()

    def _judge(self, command):
        said = f"`edge {command.arguments[0]}` exited {command.status}: {command.stderr[-1500:]}"
        if command.has_hung:
            yield f"a hang: {said}"
        elif "Traceback" in command.stdout + command.stderr or "Exception ignored" in command.stderr:
            yield f"a traceback: {said} {command.stdout[-1500:]}"
        elif command.status in (code for number in command.signals for code in (-number, 128 + number)):
            return
        elif command.report is None or command.status not in (0, 1, 3):
            yield f"no proper ending: {said}"
        else:
            yield from self._judge_report(command)

    def _judge_report(self, command):
        causes = "|".join(fault.cause for fault in self.struck if fault.cause)
        rows = command.report.get("results", [])
        complaints = [error["message"] for error in command.report["errors"]]
        for row in rows:
            is_faulty = self._driver and row["backend"].startswith("nnapi") and not row["repair"]
            if row["verdict"] == "pass" and is_faulty:
                yield f"a faulty driver passed: {row}"
            if row["verdict"] != "pass" and (self.phone.api >= 29 or not row["backend"].startswith("nnapi")):
                complaints.append(row["reason"])
        if command.status and not complaints:
            yield f"a failure without a message: {command.report['failures']}"
        for complaint in complaints:
            if not (causes and re.search(causes, complaint)):
                yield f"an error that names no cause of this round: {complaint}"

    def _check_outputs(self, device):
        """Whatever is in the folder is right, and a repeat completes it."""
        if self._task != "run":
            return
        for is_repeat in (False, True):
            files = list(self._out.glob("*.npz"))
            for file in files:
                with np.load(file) as arrays:
                    if not self.rig.is_right(self._model, int(file.stem), arrays["output"]):
                        yield f"a wrong output in {file.name}"
            if is_repeat or self.command.status == 0:
                if len(list(self._out.iterdir())) != SAMPLES or len(files) != SAMPLES:
                    yield f"{len(files)} of {SAMPLES} outputs, and {list(self._out.glob('.*'))}"
                return
            device.run(NAME, self.rig.inputs, self._out)

    def _check_deployment(self, device):
        now = self._campaign.deployed = next(iter(device.status()), None)
        key = "version" if self._task == "rollback" else "model_sha256"
        old = new = self._before and self._before[key]
        if self._task == "rollback":
            new = self._before["earlier_versions"][0]
        elif self._task in ("provision", "deploy"):
            new = self._model
        allowed = {0: [new], 1: [old]}.get(self.command.status, [old, new])
        if (now and now[key]) not in allowed and not (now and now["model_sha256"] in self._contenders):
            yield f"the deployment is {now}, not one of {allowed}"
        if now is None:
            return
        if not self.rig.is_right(
            now["model_sha256"], 0, device.run(NAME, self.rig.samples[0]).outputs[0]["output"]
        ):
            yield "the deployment gives wrong outputs"
        if now != self._before:
            yield from self._check_script(now)

    def _check_script(self, deployment):
        self.phone.put_file("/data/local/tmp/sample.npy", self.rig.inputs / "1.npy")
        done = self.phone.shell(f"{deployment['script']} /data/local/tmp/sample.npy /data/local/tmp/answers")
        if done.returncode:
            yield f"the deployment's script failed: {done.stderr}"
            return
        with np.load(self.phone.path("/data/local/tmp/answers/sample.npz")) as arrays:
            if not self.rig.is_right(deployment["model_sha256"], 1, arrays["output"]):
                yield "the deployment's script gives wrong outputs"
