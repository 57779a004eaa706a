"""What runs on the device: model reading, delegates, the interpreter, the agent and its workers."""
