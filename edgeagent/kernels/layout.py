"""Operators that give the same values another shape or order."""

import numpy as np

from edgeagent.kernels.registry import ANY, plain

plain("RESHAPE", ANY, np.reshape, shape_inputs=(1,))
plain("TRANSPOSE", ANY, np.transpose, shape_inputs=(1,))
