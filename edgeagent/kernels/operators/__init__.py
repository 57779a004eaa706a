"""The operators, by family. Importing a module registers its builders.

Public functions on arrays need no node, so that other runtimes' operators can share them.
"""

from edgeagent.kernels.operators import (  # noqa: F401
    activations,
    arithmetic,
    audio,
    comparison,
    conversion,
    convolution,
    creation,
    dense,
    detection,
    elementary,
    gather,
    layout,
    lstm,
    mediapipe,
    normalization,
    pooling,
    random,
    reduction,
    resize,
    rnn,
    scatter,
    search,
    slicing,
    softmax,
    svdf,
)
