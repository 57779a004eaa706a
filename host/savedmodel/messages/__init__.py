"""TensorFlow's protobuf messages, and their meaning as plain values."""
