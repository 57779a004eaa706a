"""Timing models on devices."""
