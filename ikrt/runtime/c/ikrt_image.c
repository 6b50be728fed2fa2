/* ikrt runtime: validates a descriptor section, and describes one crop. */
#include "ikrt_planes.h"

#define IKRT_MAX_WINDOW_SIDE (1024U)
#define IKRT_MAX_CELL (12U) /* a cell's magnitude must fit 16 bits */
#define IKRT_MAX_BLOCK (4U)
#define IKRT_MAX_SHIFT (15U)
#define IKRT_MAX_WEIGHT (4096U)

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

uint32_t ikrt_descriptor_width(const uint8_t *descriptor)
{
    return ikrt_read_u16(&descriptor[IKRT_AT_WIDTH]);
}

uint32_t ikrt_descriptor_height(const uint8_t *descriptor)
{
    return ikrt_read_u16(&descriptor[IKRT_AT_HEIGHT]);
}

uint32_t ikrt_describe_workspace_bytes(const uint8_t *descriptor)
{
    ikrt_planes planes;
    return 2U * ikrt_planes_start(&planes, descriptor, descriptor[IKRT_AT_COLUMNS], NULL);
}

static bool ikrt_header_is_valid(const ikrt_model *model)
{
    const uint8_t *header = model->descriptor;
    const uint32_t width = ikrt_descriptor_width(header);
    const uint32_t height = ikrt_descriptor_height(header);
    const uint32_t zoom = header[IKRT_AT_ZOOM];
    const uint32_t side = (uint32_t)header[IKRT_AT_CELL] * header[IKRT_AT_BLOCK];
    const uint32_t bytes = IKRT_AT_CHANNELS + header[IKRT_AT_PLANE_COUNT] +
                           (header[IKRT_AT_SHAPE_COUNT] * IKRT_SHAPE_BYTES) +
                           (model->n_features * IKRT_FEATURE_BYTES);
    return (ikrt_read_u16(&header[IKRT_AT_FEATURE_COUNT]) == model->n_features) &&
           (bytes == model->descriptor_bytes) && (width <= IKRT_MAX_WINDOW_SIDE) &&
           (height <= IKRT_MAX_WINDOW_SIDE) && (side != 0U) &&
           (header[IKRT_AT_CELL] <= IKRT_MAX_CELL) && (header[IKRT_AT_BLOCK] <= IKRT_MAX_BLOCK) &&
           (header[IKRT_AT_COLUMNS] != 0U) && (header[IKRT_AT_ROWS] != 0U) &&
           ((header[IKRT_AT_LEFT] + (header[IKRT_AT_COLUMNS] * side)) <= (zoom * width)) &&
           ((header[IKRT_AT_TOP] + (header[IKRT_AT_ROWS] * side)) <= (zoom * height)) &&
           (zoom <= 2U) &&
           (header[IKRT_AT_SHIFT] <= IKRT_MAX_SHIFT) &&
           (header[IKRT_AT_FINE_COUNT] <= header[IKRT_AT_PLANE_COUNT]);
}

static ikrt_status ikrt_check_channels(const uint8_t *descriptor, const ikrt_channels *linked)
{
    const uint32_t count = descriptor[IKRT_AT_PLANE_COUNT];
    ikrt_status status = IKRT_OK;
    uint32_t least = 0U;
    for (uint32_t plane = 0U; (plane < count) && (status == IKRT_OK); plane++) {
        const uint32_t channel = descriptor[IKRT_AT_CHANNELS + plane];
        const ikrt_channel_kernel fine =
            (channel == IKRT_CHANNEL_GREY) ? linked->grey : linked->gradient;
        const ikrt_channel_kernel kernel = (channel < IKRT_CHANNEL_LBP) ? fine : linked->lbp;
        if ((channel < least) || (channel >= (IKRT_CHANNEL_LBP + IKRT_LBP_BINS)) ||
            ((channel < IKRT_CHANNEL_LBP) != (plane < descriptor[IKRT_AT_FINE_COUNT]))) {
            status = IKRT_ERR_CORRUPT;
        } else if (kernel == NULL) {
            status = IKRT_ERR_NOT_LINKED;
        } else {
            least = channel + 1U;
        }
    }
    return status;
}

static bool ikrt_fits(const ikrt_grid *grid, uint32_t x, uint32_t y, const uint8_t *size)
{
    return ((x + size[0]) <= grid->columns) && ((y + size[1]) <= grid->rows);
}

static bool ikrt_feature_is_valid(const ikrt_planes *planes, const uint8_t *record)
{
    const uint8_t *descriptor = planes->descriptor;
    bool valid = (record[0] < descriptor[IKRT_AT_PLANE_COUNT]) &&
                 (record[1] < descriptor[IKRT_AT_SHAPE_COUNT]);
    if (valid) {
        const uint8_t *shape = &planes->shapes[(uint32_t)record[1] * IKRT_SHAPE_BYTES];
        const ikrt_grid *grid = ikrt_grid_of(planes, record);
        /* Contrast is read from the first plane, which must then be the magnitude's. */
        const bool has_magnitude =
            (record[0] < descriptor[IKRT_AT_FINE_COUNT]) && (descriptor[IKRT_AT_CHANNELS] == 0U);
        valid = ikrt_fits(grid, record[2], record[3], shape) &&
                ikrt_fits(grid, 0U, 0U, &shape[IKRT_AT_MINUS + 2U]) &&
                ikrt_fits(grid, 0U, 0U, &shape[IKRT_AT_NORM + 2U]) &&
                (ikrt_read_u16(&shape[IKRT_AT_FLOOR]) != 0U) &&
                (ikrt_read_u16(&shape[IKRT_AT_MINUS + 4U]) <= IKRT_MAX_WEIGHT) &&
                (has_magnitude || (shape[IKRT_AT_NORM + 2U] == 0U));
    }
    return valid;
}

ikrt_status ikrt_descriptor_check(const ikrt_model *model, const ikrt_channels *linked,
                                  uint32_t workspace_bytes)
{
    ikrt_status status;
    if ((model == NULL) || (linked == NULL) || (model->descriptor == NULL)) {
        status = IKRT_ERR_ARGUMENT;
    } else if ((model->descriptor_bytes < IKRT_AT_CHANNELS) || !ikrt_header_is_valid(model)) {
        status = IKRT_ERR_CORRUPT;
    } else {
        ikrt_planes planes;
        const uint8_t *descriptor = model->descriptor;
        const uint32_t size =
            ikrt_planes_start(&planes, descriptor, descriptor[IKRT_AT_COLUMNS], NULL);
        status = ikrt_check_channels(descriptor, linked);
        for (uint32_t i = 0U; i < model->n_features; i++) {
            if (!ikrt_feature_is_valid(&planes, &planes.features[i * IKRT_FEATURE_BYTES])) {
                status = IKRT_ERR_CORRUPT;
            }
        }
        if ((status == IKRT_OK) && (size > (workspace_bytes / 2U))) {
            status = IKRT_ERR_WORKSPACE;
        }
    }
    return status;
}

/* The value a quarter of a pixel from `near` towards `next`, by cubic convolution. */
IKRT_INLINE uint8_t ikrt_cubic(uint32_t behind, uint32_t near, uint32_t next, uint32_t beyond)
{
    const uint32_t gained = (57U * near) + (19U * next) + 32U;
    const uint32_t lost = (9U * behind) + (3U * beyond);
    return (uint8_t)ikrt_least(ikrt_clamp((int32_t)gained - (int32_t)lost, 0xFFFFU) >> 6U, 255U);
}

/* Row y of the crop at twice its size. The scratch takes three bytes for each column, and four. */
static const uint8_t *ikrt_enlarged_row(const uint8_t *descriptor, const uint8_t *pixels,
                                        uint32_t stride, uint32_t y, uint8_t *scratch)
{
    const uint32_t width = ikrt_descriptor_width(descriptor);
    const uint32_t source = y / 2U;
    const uint32_t odd = y & 1U;
    const int32_t towards = (2 * (int32_t)odd) - 1;
    const uint8_t *rows[4];
    uint8_t *line = &scratch[2U * width];
    for (int32_t i = 0; i < 4; i++) {
        const uint32_t row = ikrt_clamp((int32_t)source + ((i - 1) * towards),
                                        ikrt_descriptor_height(descriptor) - 1U);
        rows[i] = &pixels[(size_t)row * stride];
    }
    for (size_t x = 0U; x < width; x++) {
        line[x + 2U] = ikrt_cubic(rows[0][x], rows[1][x], rows[2][x], rows[3][x]);
    }
    for (uint32_t i = 0U; i < 2U; i++) {
        line[i] = line[2];
        line[width + 2U + i] = line[width + 1U];
    }
    for (size_t x = 0U; x < width; x++) {
        const uint8_t *five = &line[x];
        const uint8_t left = ikrt_cubic(five[3], five[2], five[1], five[0]);
        const uint8_t right = ikrt_cubic(five[1], five[2], five[3], five[4]);
        scratch[2U * x] = left;
        scratch[(2U * x) + 1U] = right;
    }
    return scratch;
}

/* Copies a band whose first cell row is y. Beyond the crop, its edge repeats. */
static void ikrt_copy_band(const ikrt_planes *planes, const uint8_t *pixels, uint32_t stride,
                           uint32_t y)
{
    const uint8_t *descriptor = planes->descriptor;
    uint16_t *scratch = planes->sums;
    const uint32_t zoom = descriptor[IKRT_AT_ZOOM];
    const uint32_t last_row = (zoom * ikrt_descriptor_height(descriptor)) - 1U;
    const uint32_t last_column = (zoom * ikrt_descriptor_width(descriptor)) - 1U;
    const uint32_t left = descriptor[IKRT_AT_LEFT];
    const uint32_t width = planes->blocks * planes->side;
    const uint32_t right = left + width;
    for (uint32_t row = 0U; row < (planes->side + 2U); row++) {
        const uint32_t next = y + row;
        const uint32_t inside = ikrt_clamp((int32_t)next - 1, last_row);
        const uint8_t *from;
        if (zoom == 1U) {
            from = &pixels[(size_t)inside * stride];
        } else {
            from = ikrt_enlarged_row(descriptor, pixels, stride, inside, (uint8_t *)scratch);
        }
        uint8_t *to = &planes->band[row * planes->stride];
        to[0] = from[ikrt_clamp((int32_t)left - 1, last_column)];
        uint32_t x = 0U;
        IKRT_ROLLED
        for (; (x + 4U) <= width; x += 4U) {
            ikrt_store_word(&to[x + 1U], ikrt_load_word(&from[left + x]));
        }
        IKRT_ROLLED
        for (; x < width; x++) {
            to[x + 1U] = from[left + x];
        }
        to[width + 1U] = from[ikrt_clamp((int32_t)right, last_column)];
    }
}

static void ikrt_fill_planes(ikrt_planes *planes, const uint8_t *descriptor,
                             const ikrt_channels *linked, const uint8_t *pixels, uint32_t stride,
                             uint16_t *workspace)
{
    (void)ikrt_planes_start(planes, descriptor, descriptor[IKRT_AT_COLUMNS], workspace);
    for (uint32_t band = 0U; band < descriptor[IKRT_AT_ROWS]; band++) {
        ikrt_copy_band(planes, pixels, stride, descriptor[IKRT_AT_TOP] + (band * planes->side));
        ikrt_planes_push(planes, linked);
    }
}

/* A scan locates a feature once for many windows. With one, it is quicker to sum as we go. */
IKRT_INLINE uint32_t ikrt_crop_code(const ikrt_planes *planes, const uint8_t *record)
{
    const uint8_t *shape = &planes->shapes[(uint32_t)record[1] * IKRT_SHAPE_BYTES];
    const ikrt_grid *grid = ikrt_grid_of(planes, record);
    uint32_t contrast = ikrt_read_u16(&shape[IKRT_AT_FLOOR]);
    uint32_t code;
    ikrt_rectangle place;
    if (shape[IKRT_AT_NORM + 2U] != 0U) {
        place = ikrt_place_neighbour(grid, 0U, record, &shape[IKRT_AT_NORM], false);
        contrast += ikrt_scaled_sum(&place, 0U, ikrt_read_u16(&shape[IKRT_AT_NORM + 4U]));
    }
    const uint32_t start = (record[0] - grid->first_plane) * grid->pitch;
    place = ikrt_place(grid, start + record[2], record[3], shape, false);
    const uint32_t area = ikrt_rectangle_sum(&place, 0U);
    if (shape[IKRT_AT_MINUS + 2U] != 0U) {
        place = ikrt_place_neighbour(grid, start, record, &shape[IKRT_AT_MINUS], false);
        const uint32_t weight = ikrt_read_u16(&shape[IKRT_AT_MINUS + 4U]);
        code = ikrt_difference_code(area, ikrt_scaled_sum(&place, 0U, weight), contrast);
    } else {
        code = ikrt_sum_code(area, contrast);
    }
    return code;
}

ikrt_status ikrt_describe(const uint8_t *descriptor, const ikrt_channels *linked,
                          const uint8_t *pixels, uint32_t stride, uint16_t *workspace,
                          uint32_t workspace_bytes, uint8_t *codes)
{
    ikrt_status status = IKRT_OK;
    if ((descriptor == NULL) || (linked == NULL) || (pixels == NULL) || (workspace == NULL) ||
        (codes == NULL) || (stride < ikrt_descriptor_width(descriptor))) {
        status = IKRT_ERR_ARGUMENT;
    } else if (workspace_bytes < ikrt_describe_workspace_bytes(descriptor)) {
        status = IKRT_ERR_WORKSPACE;
    } else {
        const uint32_t count = ikrt_read_u16(&descriptor[IKRT_AT_FEATURE_COUNT]);
        ikrt_planes planes;
        ikrt_fill_planes(&planes, descriptor, linked, pixels, stride, workspace);
        for (uint32_t i = 0U; i < count; i++) {
            codes[i] = (uint8_t)ikrt_crop_code(&planes, &planes.features[i * IKRT_FEATURE_BYTES]);
        }
    }
    return status;
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
