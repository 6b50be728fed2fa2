"""A blob as the text formats that flash tools read."""

from ikrt.errors import InputError

SUFFIXES = (".hex", ".srec")


def flash_images(blob: bytes, address: int) -> dict[str, bytes]:
    """Intel HEX and Motorola S-record files of the blob at this address, by suffix."""
    import bincopy  # slow to import, and few exports need it

    if not 0 <= address <= 2**32 - len(blob):
        raise InputError(f"{len(blob)} bytes at address {address:#x} don't fit a 32-bit memory")
    image = bincopy.BinFile()
    image.add_binary(blob, address)
    intel_hex = image.as_ihex()
    # Many tools want an S-record file to end with an S7 record, which needs a start address.
    image.header, image.execution_start_address = "ikrt", 0
    return dict(zip(SUFFIXES, (intel_hex.encode(), image.as_srec().encode()), strict=True))
