"""The options of LiteRT's own custom operators, which are a FlexBuffer map."""

import struct
from typing import Any

from flatbuffers import flexbuffers

from edgeagent.kernels.site import Site


def read_options(site: Site, kind: Any) -> Any:
    """An instance of `kind`, a NamedTuple whose fields have the options' names and defaults."""
    try:
        entries = flexbuffers.GetRoot(bytes(site.node.custom_options)).AsMap
        return kind(
            **{key.AsKey: entries[key.AsKey].Value for key in entries.Keys if key.AsKey in kind._fields}
        )
    except (ValueError, TypeError, IndexError, KeyError, struct.error, RecursionError):
        raise site.unsupported("its options cannot be read") from None
