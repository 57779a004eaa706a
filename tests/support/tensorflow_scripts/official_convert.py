"""Usage: official_convert.py SAVEDMODEL OUTPUT  Converts with TensorFlow's converter, to builtins only."""

import sys
from pathlib import Path

import tensorflow as tf

converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1], signature_keys=["serving_default"])
Path(sys.argv[2]).write_bytes(converter.convert())
