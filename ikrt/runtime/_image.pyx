"""The board's descriptor and detector, compiled for the host. Callers supply every buffer."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t


cdef extern from "ikrt_blob.c" nogil:
    ctypedef struct ikrt_model:
        const uint8_t *descriptor
        const uint8_t *scanner

    const uint32_t IKRT_LINK_ALL
    int32_t ikrt_open(ikrt_model *, const uint8_t *, size_t, uint32_t)

cdef extern from "ikrt_planes.c":
    ctypedef struct ikrt_planes:
        pass

cdef extern from "ikrt_channel_gradient.c": pass
cdef extern from "ikrt_channel_grey.c": pass
cdef extern from "ikrt_channel_lbp.c": pass
cdef extern from "ikrt_pyramid.c": pass
cdef extern from "ikrt_boxes.c": pass

cdef extern from "ikrt_scan.c" nogil:
    ctypedef struct ikrt_feature:
        uint32_t step

    void ikrt_locate(const ikrt_planes *, uint32_t, ikrt_feature *)
    uint32_t ikrt_feature_code(const ikrt_feature *, uint32_t)

cdef extern from "ikrt_image.c" nogil:
    ctypedef struct ikrt_cell_row:
        pass
    ctypedef void (*ikrt_channel_kernel)(const ikrt_cell_row *) noexcept
    ctypedef struct ikrt_channels:
        ikrt_channel_kernel gradient, grey, lbp

    void ikrt_channel_gradient(const ikrt_cell_row *)
    void ikrt_channel_grey(const ikrt_cell_row *)
    void ikrt_channel_lbp(const ikrt_cell_row *)
    int32_t ikrt_descriptor_check(const ikrt_model *, const ikrt_channels *, uint32_t)
    uint32_t ikrt_describe_workspace_bytes(const uint8_t *)
    int32_t ikrt_describe(
        const uint8_t *, const ikrt_channels *, const uint8_t *, uint32_t, uint16_t *, uint32_t,
        uint8_t *,
    )
    void ikrt_fill_planes(
        ikrt_planes *, const uint8_t *, const ikrt_channels *, const uint8_t *, uint32_t, uint16_t *
    )

cdef extern from "ikrt_detect.c" nogil:
    ctypedef struct ikrt_frame:
        const uint8_t *pixels
        uint32_t width, height, stride
    ctypedef struct ikrt_search:
        int32_t threshold
        uint32_t min_height, max_height, scale_step, max_hits, roi_x, roi_y, roi_width, roi_height
    ctypedef struct ikrt_box:
        pass
    ctypedef struct ikrt_hits:
        uint16_t *heap
        uint32_t capacity, count
        bint overflowed
    ctypedef struct ikrt_window:
        uint32_t scale, row, column
    ctypedef struct ikrt_axis:
        uint32_t window, side, pad
    ctypedef struct ikrt_level:
        pass

    const int32_t IKRT_ERR_ARGUMENT
    int32_t ikrt_scanner_check(const ikrt_model *, const ikrt_channels *, uint32_t)
    uint32_t ikrt_detect_workspace_bytes(const ikrt_model *, uint32_t, uint32_t)
    int32_t ikrt_detect(
        const ikrt_model *, const ikrt_channels *, const ikrt_frame *, const ikrt_search *,
        uint16_t *, uint32_t, ikrt_box *, uint32_t, uint32_t *,
    )
    bint ikrt_settle_search(
        const ikrt_model *, const ikrt_frame *, const ikrt_search *, ikrt_search *, ikrt_frame *
    )
    int32_t ikrt_scan_frame(
        const ikrt_model *, const ikrt_channels *, const ikrt_frame *, const ikrt_search *, bint,
        uint16_t *, uint32_t, ikrt_hits *, uint32_t *,
    )
    void ikrt_axes(const ikrt_model *, ikrt_axis *, ikrt_axis *)
    void ikrt_hits_add(ikrt_hits *, int32_t, const ikrt_window *)
    int32_t ikrt_hits_to_boxes(
        ikrt_hits *, const ikrt_model *, const ikrt_frame *, ikrt_box *, uint32_t, uint32_t *
    )
    uint32_t ikrt_level_bytes(uint32_t)
    void ikrt_level_start(ikrt_level *, const ikrt_frame *, uint32_t, int32_t, uint32_t, uint8_t *)
    void ikrt_level_row(ikrt_level *, int32_t, uint8_t *)


cdef ikrt_channels ALL_CHANNELS
ALL_CHANNELS.gradient = ikrt_channel_gradient
ALL_CHANNELS.grey = ikrt_channel_grey
ALL_CHANNELS.lbp = ikrt_channel_lbp
cdef uint32_t ANY_SIZE = 0xFFFFFFFFU


cdef ikrt_frame as_frame(const uint8_t[:, ::1] pixels) noexcept:
    return ikrt_frame(&pixels[0, 0], pixels.shape[1], pixels.shape[0], pixels.shape[1])


def check_sections(bytes blob not None):
    """The board's verdict on the descriptor and scanner sections of a blob."""
    cdef ikrt_model model
    cdef int32_t status = ikrt_open(&model, blob, len(blob), IKRT_LINK_ALL)
    if status == 0 and model.scanner != NULL:
        return ikrt_scanner_check(&model, &ALL_CHANNELS, ANY_SIZE)
    if status == 0 and model.descriptor != NULL:
        return ikrt_descriptor_check(&model, &ALL_CHANNELS, ANY_SIZE)
    return status


def describe_workspace_bytes(bytes descriptor not None):
    return ikrt_describe_workspace_bytes(descriptor)


def detect_workspace_bytes(
    bytes descriptor not None, bytes scanner not None, uint32_t width, uint32_t max_hits
):
    cdef ikrt_model model
    model.descriptor = descriptor
    model.scanner = scanner
    return ikrt_detect_workspace_bytes(&model, width, max_hits)


def describe(
    bytes descriptor not None, const uint8_t[:, :, ::1] crops, uint16_t[:, ::1] workspaces,
    uint8_t[:, ::1] codes,
):
    """Fill codes (n, features) from crops (n, height, width) of the descriptor's size.

    Crops go in groups, one to a workspace. A group is then read like a frame's row of windows, with
    each feature located once. What is left over goes through the board's function for one crop.
    """
    cdef const uint8_t *section = descriptor
    cdef Py_ssize_t group, first, i, j, n = crops.shape[0], together = workspaces.shape[0]
    cdef Py_ssize_t features = codes.shape[1]
    cdef uint32_t width = crops.shape[2], size = workspaces.shape[1]
    cdef ikrt_planes planes
    cdef ikrt_feature feature
    cdef uint8_t *column
    with nogil:
        for group in range(n // together):
            first = group * together
            for i in range(together - 1, -1, -1):  # which leaves planes at the first workspace
                ikrt_fill_planes(
                    &planes, section, &ALL_CHANNELS, &crops[first + i, 0, 0], width, &workspaces[i, 0]
                )
            for j in range(features):
                ikrt_locate(&planes, j, &feature)
                feature.step, column = size, &codes[first, j]
                for i in range(together):
                    column[i * features] = ikrt_feature_code(&feature, i)
            if group & 15 == 15:
                with gil:
                    PyErr_CheckSignals()
        for i in range(n - n % together, n):
            ikrt_describe(
                section, &ALL_CHANNELS, &crops[i, 0, 0], width, &workspaces[0, 0], 2 * size,
                &codes[i, 0],
            )


def level_bytes(uint32_t width):
    return ikrt_level_bytes(width)


def resample(
    const uint8_t[:, ::1] pixels, const long long[:, ::1] places, uint32_t width,
    uint8_t[::1] scratch, uint8_t[:, :, ::1] out,
):
    """Cut patches out of pyramid levels. places (n, 3): scale, and x and y on that level."""
    cdef ikrt_frame frame = as_frame(pixels)
    cdef ikrt_level level
    cdef Py_ssize_t i, row
    with nogil:
        for i in range(places.shape[0]):
            ikrt_level_start(&level, &frame, places[i, 0], places[i, 1], width, &scratch[0])
            for row in range(out.shape[1]):
                ikrt_level_row(&level, places[i, 2] + row, &out[i, row, 0])


cdef class Detector:
    """A blob that check_sections has accepted. A search is a dict of ikrt_search's fields."""

    cdef bytes blob  # the model points into it
    cdef ikrt_model model

    def __cinit__(self, bytes blob not None):
        self.blob = blob
        if ikrt_open(&self.model, blob, len(blob), IKRT_LINK_ALL) or self.model.scanner == NULL:
            raise ValueError("not a detector's blob")

    def workspace_bytes(self, uint32_t width, uint32_t max_hits):
        return ikrt_detect_workspace_bytes(&self.model, width, max_hits)

    def grid(self):
        """The step between windows, and the padding across and down, in level pixels."""
        cdef ikrt_axis across, down
        ikrt_axes(&self.model, &across, &down)
        return across.side, across.pad, down.pad

    def detect(
        self, const uint8_t[:, ::1] pixels, ikrt_search search, uint16_t[::1] workspace,
        int32_t[:, ::1] boxes,
    ):
        """ikrt_detect. Returns its status and count."""
        cdef ikrt_frame frame = as_frame(pixels)
        cdef uint32_t count
        cdef int32_t status
        with nogil:
            status = ikrt_detect(
                &self.model, &ALL_CHANNELS, &frame, &search, &workspace[0], 2 * workspace.shape[0],
                <ikrt_box *>&boxes[0, 0], boxes.shape[0], &count,
            )
        return status, count

    def scan(
        self, const uint8_t[:, ::1] pixels, ikrt_search asked, bint padded, uint16_t[::1] workspace,
        uint16_t[:, ::1] heap,
    ):
        """Fill heap with the best hits. Returns the status, their count and that of all windows."""
        cdef ikrt_frame frame = as_frame(pixels), region
        cdef ikrt_search search
        cdef ikrt_hits hits = ikrt_hits(&heap[0, 0], heap.shape[0], 0, False)
        cdef uint32_t windows = 0
        cdef int32_t status = IKRT_ERR_ARGUMENT
        with nogil:
            if ikrt_settle_search(&self.model, &frame, &asked, &search, &region):
                status = ikrt_scan_frame(
                    &self.model, &ALL_CHANNELS, &region, &search, padded, &workspace[0],
                    workspace.shape[0], &hits, &windows,
                )
        return status, hits.count, windows

    def suppress(
        self, const uint8_t[:, ::1] pixels, const long long[:, ::1] windows, uint16_t[:, ::1] heap,
        int32_t[:, ::1] boxes,
    ):
        """Boxes from padded windows (n, 4) of score, scale, row and column. Returns their count."""
        cdef ikrt_frame frame = as_frame(pixels)
        cdef ikrt_hits hits = ikrt_hits(&heap[0, 0], heap.shape[0], 0, False)
        cdef ikrt_window window
        cdef uint32_t count
        cdef Py_ssize_t i
        with nogil:
            for i in range(windows.shape[0]):
                window = ikrt_window(windows[i, 1], windows[i, 2], windows[i, 3])
                ikrt_hits_add(&hits, windows[i, 0], &window)
            ikrt_hits_to_boxes(
                &hits, &self.model, &frame, <ikrt_box *>&boxes[0, 0], boxes.shape[0], &count
            )
        return count
