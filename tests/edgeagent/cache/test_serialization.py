"""The names themselves are checked against Google's NNAPI delegate, with the classic runtime's tests."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.cache.serialization import (
    Entries,
    Partition,
    fingerprint,
    name_option,
    pack_nodes,
    parse_nodes,
)

PARTITION = Partition([0, 1], [16], [2**32 + 8])


def test_entries_are_kept_apart_by_delegate_partition_and_tensor_sizes(tmp_path):
    entries = Entries(tmp_path, {}, [16, 8])
    entries.put("gpu", b"whole")
    entries.put("gpu", b"part", PARTITION)
    entries.put("empty", b"")
    assert (entries.get("gpu"), entries.get("gpu", PARTITION)) == (b"whole", b"part")
    assert (
        entries.get("npu")
        is entries.get("empty")
        is entries.get("gpu", PARTITION._replace(nodes=[0]))
        is None
    )
    assert Entries(tmp_path, {}, [16, 12]).get("gpu") is None


def test_only_the_first_hundred_sizes_count():
    sizes = list(range(101))
    assert fingerprint("t", "k", sizes) == fingerprint("t", "k", [*sizes[:100], 7])
    assert fingerprint("t", "k", sizes) != fingerprint("t", "k", sizes[:100])


def test_without_pyfarmhash_an_entry_is_a_miss_unless_the_plan_names_it(tmp_path, monkeypatch):
    Entries(tmp_path, {}, [16]).put("gpu", b"part", PARTITION)
    options = {name_option("gpu", PARTITION): str(fingerprint(tmp_path.name, "gpu", [16], PARTITION))}
    monkeypatch.setitem(sys.modules, "farmhash", None)
    assert Entries(tmp_path, {}, [16]).get("gpu", PARTITION) is None
    Entries(tmp_path, {}, [16]).put("gpu", b"whole")
    assert len(list(tmp_path.iterdir())) == 1
    assert Entries(tmp_path, options).get("gpu", PARTITION) == b"part"


@given(st.lists(st.integers(0, 2**31 - 1), max_size=20), st.data())
def test_a_node_list_is_read_back_whole_or_not_at_all(nodes, data):
    whole = pack_nodes(nodes)
    assert parse_nodes(whole) == nodes
    with pytest.raises(ValueError, match="not a list"):
        parse_nodes(whole[: data.draw(st.integers(0, len(whole) - 1))])
