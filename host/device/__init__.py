"""A connected device, seen from the host: the link, transfers, workers and remote kernels."""
