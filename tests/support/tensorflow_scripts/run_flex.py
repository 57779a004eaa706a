"""Usage: run_flex.py MODEL.tflite...  Runs each on TensorFlow's interpreter, with the inputs in MODEL.npz."""

import sys
from pathlib import Path

import numpy as np
import samples
import tensorflow as tf

for model in map(Path, sys.argv[1:]):
    inputs = dict(np.load(model.with_suffix(".npz")))
    outputs = tf.lite.Interpreter(str(model)).get_signature_runner("serving_default")(**inputs)
    samples.record(model, [("serving_default", {}, outputs)])
