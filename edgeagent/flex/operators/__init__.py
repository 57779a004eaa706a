"""TensorFlow's operators in numpy, by family. Where a builtin does the same arithmetic, they call its function."""

from edgeagent.flex.operators import (  # noqa: F401 - each registers its operators
    arrays,
    elementwise,
    examples,
    images,
    lists,
    matrices,
    networks,
    ragged,
    random,
    reductions,
    resources,
    sparse,
    strings,
    unicode,
)
