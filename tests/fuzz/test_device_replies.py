"""Replies that once ended in a traceback, an endless loop, a stray file or an allocation without bound."""

import copy
import random
from contextlib import closing

import pytest

from edgeagent.errors import EdgeError, InputError, LinkError, MissingPart, Unsupported
from edgeagent.npy import write_npz
from edgeagent.values import Value, pack_strings
from edgehost.device import link
from support.fuzzing.device import Target


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with closing(Target(tmp_path_factory.mktemp("fuzz"))) as recorded:
        yield recorded


def replay(target, command, op, change=None, payload=None):
    """`change` edits the header of each reply to `op`, or is the keys to set in it."""
    replies = copy.deepcopy(target.replies[command])
    for reply in (reply for reply in replies if reply[0] == op):
        change(reply[1]) if callable(change) else reply[1].update(change or {})
        reply[2] = reply[2] if payload is None else payload
    return target.replay(command, replies)


def test_sound_replies_are_accepted(target):
    for command, replies in target.replies.items():
        target.replay(command, replies)


@pytest.mark.parametrize(
    ("command", "op", "change", "complaint"),
    [
        ("status", "hello", dict.clear, "has no 'python'"),
        ("status", "parts.start", {"cores": "8"}, "cores is '8', not a whole number"),
        ("status", "deployment.list", {"records": None}, "records is null"),
        ("status", "deployment.list", lambda reply: reply["records"][0].update(created=1e308), "created"),
        ("run", "deployment.get", lambda reply: reply["record"]["plan"].update(parts=[]), "cannot have 0"),
        ("run", "prepare", lambda reply: reply["evidence"].update(other=1), "unknown key 'other'"),
        ("run", "run", {"elapsed_ms": float("nan")}, "elapsed_ms"),
        ("run", "run", {"values": []}, "number or kind"),
        ("run", "run", {"values": [["float32", [0, 2**39, 2**39], 0]]}, "impossibly long"),
        ("interpreter", "run", {"values": []}, "number or kind"),
        ("interpreter", "prepare", lambda reply: reply["signature"].update(inputs=[]), "another model"),
        ("diagnose", "prepare", lambda reply: reply["signature"].update(subgraph=7), "another model"),
        ("deploy", "time", {"samples_ms": []}, "cannot have 0"),
        ("exec", "script.poll", {"exit_code": "0"}, "exit_code"),
    ],
)
def test_a_misshapen_reply_is_a_device_error(target, command, op, change, complaint):
    with pytest.raises(LinkError, match=f"garbled.*{complaint}"):
        replay(target, command, op, change)


@pytest.mark.parametrize("shape", [[3], [1]])
def test_strings_must_be_as_many_and_where_they_are_due(target, shape):
    text = pack_strings([b"one"])
    with pytest.raises(LinkError, match="garbled"):
        replay(target, "run", "run", {"values": [["string", shape, len(text)]]}, text)


def test_an_output_of_another_shape_is_no_list_of_scores(target):
    replay(target, "run", "run", {"values": [["float32", [0], 0]]})


def test_chunks_that_do_not_exist_are_not_sent(target):
    replay(target, "deploy", "model.begin", {"missing": [0, 0, 2**40]})


@pytest.mark.parametrize("value", ["{", 7, [[]], {"hang": ""}, {"boot": None}])
def test_a_damaged_memory_is_forgotten(target, value):
    replay(target, "deploy", "device.recall", {"value": value})


def test_a_remembered_result_without_its_times_is_tried_again(target):
    def spoil(reply):
        reply["value"][0][1]["latency_ms"] = {}

    replies = copy.deepcopy(target.replies["deploy_again"])
    spoil(next(header for op, header, _ in replies if op == "device.recall"))
    asked_again = [reply for reply in target.replies["deploy"] if reply[0] in ("prepare", "run", "time")]
    assert "Remembered" not in target.replay("deploy_again", replies + asked_again)


@pytest.mark.parametrize("details", [{}, {"part": []}, {"part": "numpy"}])
def test_a_part_that_stays_missing_ends_the_job(target, details):
    with pytest.raises(MissingPart):
        replay(target, "run_in_memory", "prepare", {"error": "MissingPart", "details": details})


@pytest.mark.parametrize("name", ["", ".", "../outside", "/outside", "C:outside"])
def test_a_script_writes_nothing_outside_its_folder(target, name):
    replay(target, "exec", "script.poll", {"exit_code": 0, "written": [name]})
    assert not list(target.out.iterdir())


@pytest.mark.parametrize("name", ["a\0b", "\ud800", "x" * 5000], ids=["zero", "surrogate", "long"])
def test_an_impossible_file_name_is_refused(target, name):
    with pytest.raises(InputError, match="Cannot write"):
        replay(target, "exec", "script.poll", {"exit_code": 0, "written": [name]})


def test_strings_are_not_padded_without_bound(tmp_path):
    strings = [b"x" * 2**20] + [b""] * 2**11
    with pytest.raises(Unsupported, match="over 1 GB"):
        write_npz(tmp_path / "out.npz", {"text": Value("string", (len(strings),), pack_strings(strings))})


def random_edits(target, count):
    numbers = random.Random(0)
    return [numbers.choice(target.seeds()[1:])[:3] + numbers.randbytes(3) for _ in range(count)]


def test_random_edits_give_only_errors_of_our_own(target):
    for data in random_edits(target, 150):
        target.run(data)


def test_the_harness_notices_unchecked_replies(target, monkeypatch):
    monkeypatch.setattr(link, "check_reply", lambda op, header: None)
    with pytest.raises(Exception) as raised:
        for data in random_edits(target, 150):
            target.run(data)
    assert not isinstance(raised.value, EdgeError)
