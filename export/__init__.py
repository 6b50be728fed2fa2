"""C sources, blobs and flash images."""
