"""Checks a converted model, on stock LiteRT, against the SavedModel on TensorFlow."""
