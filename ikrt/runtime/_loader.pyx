"""The board's blob loader, so that the host accepts exactly the blobs that the board does."""

from libc.stdint cimport int32_t, uint8_t, uint32_t


cdef extern from "ikrt_blob.c" nogil:
    ctypedef struct ikrt_model:
        const uint8_t *tables
        const uint8_t *bias
        const uint8_t *descriptor
        const uint8_t *scanner
        const uint8_t *columns
        const uint8_t *tags
        const uint8_t *records
        uint32_t descriptor_bytes, scanner_bytes, column_bytes, tag_bytes
        uint32_t n_inputs, n_features, n_outputs, layout, segment_bits
        uint32_t uses, non_negative, scale_bits
        int32_t threshold

    const uint32_t IKRT_LINK_ALL
    int32_t ikrt_open(ikrt_model *model, const uint8_t *blob, size_t size, uint32_t links)


def open_blob(bytes blob not None):
    """Return the status and, if that is 0, the model's pointers (as offsets) and its numbers."""
    cdef const uint8_t *start = blob
    cdef size_t size = len(blob)
    cdef ikrt_model model
    cdef int32_t status
    with nogil:
        status = ikrt_open(&model, start, size, IKRT_LINK_ALL)
    if status != 0:
        return status, {}, {}
    offsets = {
        "tables": model.tables - start,
        "bias": model.bias - start,
        "descriptor": model.descriptor - start if model.descriptor != NULL else 0,
        "scanner": model.scanner - start if model.scanner != NULL else 0,
        "columns": model.columns - start,
        "tags": model.tags - start,
        "records": model.records - start,
    }
    numbers = {
        "descriptor_bytes": model.descriptor_bytes,
        "scanner_bytes": model.scanner_bytes,
        "column_bytes": model.column_bytes,
        "tag_bytes": model.tag_bytes,
        "n_inputs": model.n_inputs,
        "n_features": model.n_features,
        "n_outputs": model.n_outputs,
        "layout": model.layout,
        "segment_bits": model.segment_bits,
        "uses": model.uses,
        "non_negative": model.non_negative,
        "scale_bits": model.scale_bits,
        "threshold": model.threshold,
    }
    return status, offsets, numbers
