"""Tensor bundles: an index table, and shards of data."""
