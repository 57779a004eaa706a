"""What is kept on a device: models by content, and deployments that refer to them."""
