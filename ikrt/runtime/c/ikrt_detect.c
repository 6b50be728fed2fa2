/* ikrt runtime: validates a scanner section, and walks the levels of a frame. */
#include "ikrt_scan.h"

#define IKRT_SCAN_BLOCK (2U)      /* cells along the side of a detector's block */
#define IKRT_MIN_OBJECT (4U)      /* pixels */
#define IKRT_MAX_STRIP_BLOCKS (512U)

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

static void ikrt_axis_start(ikrt_axis *axis, uint32_t window, uint32_t object, uint32_t side)
{
    axis->window = window;
    axis->object = object;
    axis->side = side;
    axis->pad = ((window - object) / (2U * side)) * side;
}

void ikrt_axes(const ikrt_model *model, ikrt_axis *across, ikrt_axis *down)
{
    const uint8_t *descriptor = model->descriptor;
    const uint32_t side = IKRT_SCAN_BLOCK * descriptor[IKRT_AT_CELL];
    ikrt_axis_start(across, ikrt_descriptor_width(descriptor),
                    ikrt_read_u16(&model->scanner[IKRT_AT_OBJECT_WIDTH]), side);
    ikrt_axis_start(down, ikrt_descriptor_height(descriptor),
                    ikrt_read_u16(&model->scanner[IKRT_AT_OBJECT_HEIGHT]), side);
}

/* The uint16 of workspace that a strip of this many blocks takes. */
static uint32_t ikrt_strip_size(const uint8_t *descriptor, uint32_t blocks)
{
    ikrt_planes planes;
    const uint32_t size = ikrt_planes_start(&planes, descriptor, blocks, NULL);
    return size + (ikrt_level_bytes(planes.stride) / 2U);
}

/* How many windows fit along an axis of a level that is `length` pixels long. */
static uint32_t ikrt_places(const ikrt_axis *axis, uint32_t length)
{
    const uint32_t padded = length + (2U * axis->pad);
    return (padded < axis->window) ? 0U : (((padded - axis->window) / axis->side) + 1U);
}

uint32_t ikrt_detect_workspace_bytes(const ikrt_model *model, uint32_t width, uint32_t max_hits)
{
    ikrt_axis across;
    ikrt_axis down;
    ikrt_axes(model, &across, &down);
    const uint32_t places = ikrt_places(&across, (width < across.window) ? across.window : width);
    const uint32_t blocks = (places + model->descriptor[IKRT_AT_COLUMNS]) - 1U;
    const uint32_t strip = (blocks < IKRT_MAX_STRIP_BLOCKS) ? blocks : IKRT_MAX_STRIP_BLOCKS;
    const uint32_t hits = (max_hits == 0U) ? IKRT_DEFAULT_MAX_HITS : max_hits;
    return 2U * (ikrt_strip_size(model->descriptor, strip) + (hits * IKRT_HIT_SIZE));
}

static bool ikrt_gates_are_valid(const ikrt_model *model)
{
    const uint8_t *scanner = model->scanner;
    uint32_t at = IKRT_AT_GATES;
    bool valid = true;
    for (uint32_t gate = 0U; (gate < scanner[IKRT_AT_GATE_COUNT]) && valid; gate++) {
        valid = (at + IKRT_GATE_HEADER_BYTES) <= model->scanner_bytes;
        const uint32_t count = valid ? ikrt_read_u16(&scanner[at]) : 0U;
        at += IKRT_GATE_HEADER_BYTES;
        for (uint32_t i = 0U; (i < count) && valid; i++) {
            valid = ((at + IKRT_GATE_ENTRY_BYTES) <= model->scanner_bytes) &&
                    (ikrt_read_u16(&scanner[at]) < model->n_features);
            at += IKRT_GATE_ENTRY_BYTES;
        }
    }
    return valid && (at == model->scanner_bytes);
}

/* The grid and the pixel around it, which its channels read, must lie inside the window. */
static bool ikrt_axis_is_valid(const ikrt_axis *axis, uint32_t start, uint32_t blocks)
{
    return (axis->object >= IKRT_MIN_OBJECT) && (axis->object <= axis->window) && (start != 0U) &&
           ((start + (blocks * axis->side)) < axis->window);
}

static bool ikrt_scanner_is_valid(const ikrt_model *model)
{
    const uint8_t *descriptor = model->descriptor;
    ikrt_axis across;
    ikrt_axis down;
    ikrt_axes(model, &across, &down);
    return (model->n_outputs == 1U) && (descriptor[IKRT_AT_BLOCK] == IKRT_SCAN_BLOCK) &&
           (descriptor[IKRT_AT_ZOOM] == 1U) &&
           ikrt_axis_is_valid(&across, descriptor[IKRT_AT_LEFT], descriptor[IKRT_AT_COLUMNS]) &&
           ikrt_axis_is_valid(&down, descriptor[IKRT_AT_TOP], descriptor[IKRT_AT_ROWS]) &&
           ikrt_gates_are_valid(model);
}

ikrt_status ikrt_scanner_check(const ikrt_model *model, const ikrt_channels *linked,
                               uint32_t workspace_bytes)
{
    ikrt_status status = ikrt_descriptor_check(model, linked, workspace_bytes);
    if (status != IKRT_OK) {
        /* the descriptor's verdict stands */
    } else if (model->scanner == NULL) {
        status = IKRT_ERR_ARGUMENT;
    } else if ((model->scanner_bytes < IKRT_AT_GATES) || !ikrt_scanner_is_valid(model)) {
        status = IKRT_ERR_CORRUPT;
    } else if (workspace_bytes < ikrt_detect_workspace_bytes(model, 0U, 0U)) {
        status = IKRT_ERR_WORKSPACE;
    } else {
        /* valid */
    }
    return status;
}

typedef struct {
    const ikrt_model *model;
    const ikrt_channels *linked;
    const ikrt_frame *frame;
    int32_t threshold;
    ikrt_axis across;
    ikrt_axis down;
    uint16_t *workspace;
    ikrt_hits *hits;
} ikrt_scan;

/* Streams one strip of a level from top to bottom: `columns` by `rows` windows. */
static void ikrt_scan_strip(const ikrt_scan *scan, uint32_t scale, uint32_t first_column,
                            uint32_t columns, uint32_t rows)
{
    const uint8_t *descriptor = scan->model->descriptor;
    const uint32_t blocks = (columns + descriptor[IKRT_AT_COLUMNS]) - 1U;
    const uint32_t window_bands = descriptor[IKRT_AT_ROWS];
    ikrt_planes planes;
    ikrt_level level;
    uint16_t *workspace = scan->workspace;
    ikrt_hits *hits = scan->hits;
    const uint32_t used = ikrt_planes_start(&planes, descriptor, blocks, workspace);
    const uint32_t left = (first_column * planes.side) + descriptor[IKRT_AT_LEFT];
    int32_t y = (int32_t)descriptor[IKRT_AT_TOP] - 1 - (int32_t)scan->down.pad;
    ikrt_level_start(&level, scan->frame, scale, (int32_t)left - 1 - (int32_t)scan->across.pad,
                     (blocks * planes.side) + 2U, (uint8_t *)&workspace[used]);

    for (uint32_t band = 1U; band < (rows + window_bands); band++) {
        uint32_t kept = 0U;
        if (band > 1U) { /* a band's last two rows are the next one's first */
            const uint8_t *last = &planes.band[planes.side * planes.stride];
            uint8_t *first = planes.band;
            const uint32_t bytes = 2U * planes.stride;
            for (uint32_t i = 0U; i < bytes; i += 4U) {
                ikrt_store_word(&first[i], ikrt_load_word(&last[i]));
            }
            kept = 2U;
        }
        for (uint32_t row = kept; row < (planes.side + 2U); row++) {
            ikrt_level_row(&level, y, &planes.band[row * planes.stride]);
            y++;
        }
        ikrt_planes_push(&planes, scan->linked);
        if (band >= window_bands) {
            const ikrt_window window = {scale, band - window_bands, first_column};
            ikrt_scan_row(&planes, scan->model, scan->threshold, &window, hits);
        }
    }
}

/* The most windows in a row of a strip that the workspace holds; 0 if not even one. */
static uint32_t ikrt_strip_columns(const uint8_t *descriptor, uint32_t workspace_size)
{
    const uint32_t window = descriptor[IKRT_AT_COLUMNS];
    uint32_t blocks = window - 1U;
    for (uint32_t more = IKRT_MAX_STRIP_BLOCKS; more != 0U; more /= 2U) {
        if (((blocks + more) <= IKRT_MAX_STRIP_BLOCKS) &&
            (ikrt_strip_size(descriptor, blocks + more) <= workspace_size)) {
            blocks += more;
        }
    }
    return (blocks + 1U) - window;
}

/* The length of a frame's side on a level. */
static uint32_t ikrt_scaled(uint32_t length, uint32_t scale)
{
    return (length << 16U) / scale;
}

ikrt_status ikrt_scan_frame(const ikrt_model *model, const ikrt_channels *linked,
                            const ikrt_frame *frame, const ikrt_search *search, bool padded,
                            uint16_t *workspace, uint32_t workspace_size, ikrt_hits *hits,
                            uint32_t *windows)
{
    ikrt_scan scan;
    scan.model = model;
    scan.linked = linked;
    scan.frame = frame;
    scan.threshold = search->threshold;
    scan.workspace = workspace;
    scan.hits = hits;
    ikrt_axes(model, &scan.across, &scan.down);
    if (!padded) {
        scan.across.pad = 0U;
        scan.down.pad = 0U;
    }

    const uint32_t strip = ikrt_strip_columns(model->descriptor, workspace_size);
    const uint32_t largest = ikrt_scaled(search->max_height, scan.down.object);
    uint32_t scale = ikrt_scaled(search->min_height, scan.down.object);
    /* Padding finds objects at a frame's edge. It doesn't make up for a frame smaller than a
     * window. */
    const uint32_t finest = (scale < IKRT_UNIT_SCALE) ? scale : IKRT_UNIT_SCALE;
    bool more = (strip != 0U) && (ikrt_scaled(frame->width, finest) >= scan.across.window) &&
                (ikrt_scaled(frame->height, finest) >= scan.down.window);
    *windows = 0U;
    for (uint32_t level = 0U; (level < IKRT_MAX_LEVELS) && more; level++) {
        const uint32_t columns = ikrt_places(&scan.across, ikrt_scaled(frame->width, scale));
        const uint32_t rows = ikrt_places(&scan.down, ikrt_scaled(frame->height, scale));
        more = (scale <= largest) && (scale <= IKRT_MAX_SCALE) && (columns != 0U) && (rows != 0U);
        if (more) {
            for (uint32_t column = 0U; column < columns; column += strip) {
                const uint32_t left = columns - column;
                ikrt_scan_strip(&scan, scale, column, (left < strip) ? left : strip, rows);
            }
            *windows += columns * rows;
            scale = (uint32_t)(((uint64_t)scale * search->scale_step) >> 16U);
        }
    }
    return (strip != 0U) ? IKRT_OK : IKRT_ERR_WORKSPACE;
}

static uint32_t ikrt_or_default(uint32_t value, uint32_t fallback)
{
    return (value != 0U) ? value : fallback;
}

bool ikrt_settle_search(const ikrt_model *model, const ikrt_frame *frame, const ikrt_search *asked,
                        ikrt_search *search, ikrt_frame *region)
{
    const uint32_t object = ikrt_read_u16(&model->scanner[IKRT_AT_OBJECT_HEIGHT]);
    const bool given = asked != NULL;
    search->threshold = given ? asked->threshold : model->threshold;
    search->min_height = ikrt_or_default(given ? asked->min_height : 0U, object);
    search->max_height = ikrt_or_default(given ? asked->max_height : 0U, IKRT_MAX_FRAME_SIDE);
    search->scale_step = ikrt_or_default(given ? asked->scale_step : 0U, IKRT_DEFAULT_SCALE_STEP);
    search->max_hits = ikrt_or_default(given ? asked->max_hits : 0U, IKRT_DEFAULT_MAX_HITS);
    search->roi_x = given ? asked->roi_x : 0U;
    search->roi_y = given ? asked->roi_y : 0U;
    region->width = ikrt_or_default(given ? asked->roi_width : 0U, frame->width - search->roi_x);
    region->height = ikrt_or_default(given ? asked->roi_height : 0U, frame->height - search->roi_y);
    region->stride = frame->stride;

    const bool valid =
        (frame->pixels != NULL) && (frame->width <= IKRT_MAX_FRAME_SIDE) &&
        (frame->height <= IKRT_MAX_FRAME_SIDE) && (frame->stride >= frame->width) &&
        (search->roi_x < frame->width) && (region->width <= (frame->width - search->roi_x)) &&
        (search->roi_y < frame->height) && (region->height <= (frame->height - search->roi_y)) &&
        (search->min_height <= search->max_height) && (search->max_height <= IKRT_MAX_FRAME_SIDE) &&
        ((search->min_height * IKRT_MAX_ENLARGEMENT) >= object) &&
        (search->scale_step >= IKRT_MIN_SCALE_STEP) &&
        (search->scale_step <= IKRT_MAX_SCALE_STEP) && (search->max_hits <= IKRT_MAX_HITS);
    if (valid) {
        region->pixels = &frame->pixels[((size_t)search->roi_y * frame->stride) + search->roi_x];
    }
    return valid;
}

ikrt_status ikrt_detect(const ikrt_model *model, const ikrt_channels *linked,
                        const ikrt_frame *frame, const ikrt_search *search, uint16_t *workspace,
                        uint32_t workspace_bytes, ikrt_box *boxes, uint32_t capacity,
                        uint32_t *count)
{
    ikrt_search settled;
    ikrt_frame region;
    ikrt_status status;
    uint32_t found = 0U;
    if ((model == NULL) || (model->scanner == NULL) || (linked == NULL) || (frame == NULL) ||
        (workspace == NULL) || (boxes == NULL) || (count == NULL)) {
        status = IKRT_ERR_ARGUMENT;
    } else if (!ikrt_settle_search(model, frame, search, &settled, &region)) {
        status = IKRT_ERR_ARGUMENT;
    } else if ((settled.max_hits * IKRT_HIT_SIZE) > (workspace_bytes / 2U)) {
        status = IKRT_ERR_WORKSPACE;
    } else {
        const uint32_t size = (workspace_bytes / 2U) - (settled.max_hits * IKRT_HIT_SIZE);
        ikrt_hits hits = {&workspace[size], settled.max_hits, 0U, false};
        uint32_t windows;
        status = ikrt_scan_frame(model, linked, &region, &settled, true, workspace, size, &hits,
                                 &windows);
        if (status == IKRT_OK) {
            status = ikrt_hits_to_boxes(&hits, model, &region, boxes, capacity, &found);
        }
        for (uint32_t i = 0U; i < found; i++) {
            boxes[i].x += (int32_t)settled.roi_x;
            boxes[i].y += (int32_t)settled.roi_y;
        }
    }
    if (count != NULL) {
        *count = found;
    }
    return status;
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
