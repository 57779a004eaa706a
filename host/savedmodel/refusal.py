"""Why a part of a model cannot be converted."""

from edgeagent.errors import InputError


class ConversionError(InputError):
    """The model is sound, but holds something that cannot be converted."""


class Refused(Exception):
    """An operator cannot be converted at all. The message is the cause; the tracer adds the node's name."""


class Mismatch(Refused):
    """Shapes do not fit each other."""


class NoBuiltin(Refused):
    """No builtin computes this form of an operator, so it has to be a Flex operator."""


class ListsNeedFlex(Exception):
    """A tensor list cannot be held as one stacked tensor, so tracing starts again with lists left to Flex."""
