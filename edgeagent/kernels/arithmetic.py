"""Operators on two broadcast tensors."""

import numpy as np

from edgeagent.kernels.registry import FLOAT, INDEX, plain

for name, function in {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "LESS": np.less}.items():
    plain(name, FLOAT + INDEX, function)
