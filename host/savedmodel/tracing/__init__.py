"""Runs a TensorFlow graph on symbolic values, inlining its functions and lowering each node."""
