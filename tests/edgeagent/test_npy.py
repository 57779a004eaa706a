import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from edgeagent.arrays import to_array, to_value
from edgeagent.errors import InputError
from edgeagent.npy import read_arrays, write_npz

ARRAYS = arrays.arrays(
    st.sampled_from(["bool", "int8", "uint8", "int32", "uint64", "float16", "float64", "complex128"]),
    arrays.array_shapes(min_dims=0, min_side=0),
)
NAMES = st.sampled_from(["x", "file", "a/b:0", "../up", "naïve name", "x.npy"])


@settings(max_examples=40)
@given(
    named=st.dictionaries(NAMES, ARRAYS, max_size=3).filter(lambda named: not {"x", "x.npy"} <= named.keys())
)
def test_numpy_reads_what_we_write(tmp_path_factory, named):
    path = tmp_path_factory.getbasetemp() / "written.npz"
    write_npz(path, {name: to_value(array) for name, array in named.items()})
    with np.load(path) as loaded:
        assert loaded.files == list(named)
        for name, array in named.items():
            np.testing.assert_array_equal(loaded[name], array, strict=True)


@settings(max_examples=40)
@given(array=ARRAYS, save=st.sampled_from([np.savez, np.savez_compressed]))
def test_we_read_what_numpy_writes(tmp_path_factory, array, save):
    path = tmp_path_factory.getbasetemp() / "read.npz"
    save(path, x=array)
    np.testing.assert_array_equal(to_array(read_arrays(path)["x"]), array, strict=True)


def test_text_goes_both_ways_without_pickle(tmp_path):
    np.save(tmp_path / "in.npy", np.array([["naïve", ""], ["a", "bc"]]))
    write_npz(tmp_path / "out.npz", read_arrays(tmp_path / "in.npy"))
    assert np.load(tmp_path / "out.npz")[""].tolist() == [["naïve".encode(), b""], [b"a", b"bc"]]


@pytest.mark.parametrize("array", [np.ones((2, 3), order="F"), np.ones(3, ">f4"), np.array([{}])])
def test_layouts_that_would_be_misread_are_refused(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match="cannot be read"):
        read_arrays(tmp_path / "x.npy")
