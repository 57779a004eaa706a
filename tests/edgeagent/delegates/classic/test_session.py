import ctypes
from contextlib import closing
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p

from edgeagent.delegates import tflite
from edgeagent.delegates.classic.api import load_runtime
from edgeagent.delegates.classic.native import NativeDelegate
from edgeagent.delegates.classic.program import Program
from edgeagent.delegates.classic.session import Session

OPAQUE_PROTOTYPES = {
    "OperatorCreate": (c_void_p, c_int, c_char_p, c_int, c_void_p),
    "OpaqueContextReplaceNodeSubsetsWithDelegateKernels": (
        c_int,
        c_void_p,
        c_void_p,
        tflite.IntArray,
        c_void_p,
    ),
    "OpaqueDelegateCreate": (c_void_p, c_void_p),
    "OpaqueDelegateDelete": (None, c_void_p),
}
Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)


class Builder(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("Prepare", Prepare),
        ("buffer_functions", c_void_p * 3),
        ("flags", c_int64),
    )


def test_the_nodes_of_an_opaque_delegate_are_found(environment, model):
    """Newer plug-ins are of this kind, whose partitions are described by another struct."""
    library = load_runtime(environment, OPAQUE_PROTOTYPES)
    name = b"Opaque"

    def prepare(context, delegate, _data):
        operator, nodes = library.OperatorCreate(tflite.DELEGATE, name, 1, None), (c_int * 3)(2, 1, 3)
        return library.OpaqueContextReplaceNodeSubsetsWithDelegateKernels(context, operator, nodes, delegate)

    builder = Builder(Prepare=Prepare(prepare), flags=tflite.ALLOW_DYNAMIC_TENSORS)
    delegate = NativeDelegate(
        library.OpaqueDelegateCreate(ctypes.byref(builder)), library.OpaqueDelegateDelete
    )
    with (
        closing(Program(load_runtime(environment), model)) as program,
        closing(Session(program, 1)) as session,
    ):
        session.main_delegate = delegate
        assert session.apply(delegate)[0] == tflite.OK
        assert session.delegated_nodes(session.plans()[0]) == [1, 3]
