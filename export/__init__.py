"""C sources, blobs and flash images."""

from ikrt.export.bundle import Export, write_c

__all__ = ["Export", "write_c"]
