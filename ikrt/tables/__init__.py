"""Float curves, their quantization, and the file formats."""
