"""An agent that repeats what a real one said, or an edited copy of that."""

import io
from collections import defaultdict, deque
from unittest import mock

import edgehost
from edgeagent.protocol import GREETING, Channel
from edgehost.device.link import Link
from edgehost.device.replies import HELLO, UNANSWERED
from edgehost.provision.computers import ThisComputer

MAX_REQUESTS = 1000
_PATIENT = ("device.take_turn", "script.poll", "script.get")  # A device may rightly keep these going.


def record(command):
    """Run `command(phone)` on this computer. Returns the replies, as lists of op, header and payload."""
    replies, asked = [], deque([HELLO])
    send, receive, start = Channel.send, Channel.receive, Link.__init__
    links = []

    def note_link(link, *arguments):
        links.append(link)
        start(link, *arguments)

    def note_request(channel, header, payload=()):
        if channel is links[0]._channel and header["op"] not in UNANSWERED:
            asked.append(header["op"])
        send(channel, header, payload)

    def note_reply(channel):
        header, payload = receive(channel)
        if channel is links[0]._channel and "beat" not in header:
            kept = header | ({"samples_ms": header["samples_ms"][:30]} if "samples_ms" in header else {})
            replies.append([asked.popleft(), kept, bytes(payload)])
        return header, payload

    with (
        mock.patch.object(Link, "__init__", note_link),
        mock.patch.multiple(Channel, send=note_request, receive=note_reply),
        edgehost.connect("local") as phone,
    ):
        command(phone)
    return replies


def replay(command, replies):
    """Each request gets the next reply to its kind, and in the end the last one again."""
    agent = _Agent(replies)
    with (
        mock.patch.object(ThisComputer, "start", lambda _: Link("local", agent, agent, lambda: None)),
        edgehost.connect("local") as phone,
    ):
        return command(phone)


class _Agent(io.BufferedIOBase):
    def __init__(self, replies):
        self._replies = defaultdict(deque)
        for op, header, payload in replies:
            self._replies[op].append((header, payload))
        self._received, self._unread = bytearray(), bytearray()
        self._requests = 0
        self._answer(HELLO)

    def readline(self, size=-1):
        return GREETING

    def readinto(self, buffer):
        count = min(len(buffer), len(self._unread))
        buffer[:count] = self._unread[:count]
        del self._unread[:count]
        return count

    def write(self, data):
        self._received += data

    def flush(self):
        if self._received:
            op = Channel(io.BytesIO(self._received), self).receive()[0]["op"]
            self._received.clear()
            self._requests += 1
            if self._requests > MAX_REQUESTS:
                assert op in _PATIENT or self._requests > MAX_REQUESTS + 1, f"The host repeats {op} for ever."
            elif op not in UNANSWERED:
                self._answer(op)

    def _answer(self, op):
        waiting = self._replies[op] or [({"found": True}, b"")]
        header, payload = waiting.popleft() if len(waiting) > 1 else waiting[0]
        frame = io.BytesIO()
        Channel(self, frame).send(header, [payload])
        self._unread += frame.getvalue()
