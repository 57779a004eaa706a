"""The .tflite format: reading, editing, cutting and writing models."""
