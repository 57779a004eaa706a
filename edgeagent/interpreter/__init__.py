"""Our own interpreter: it runs a graph node by node, on numpy kernels and on delegates."""
