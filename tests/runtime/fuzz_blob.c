/* A libFuzzer target for the loader and all that trusts it: encoders, tables, descriptor, detector.
 *
 * The input is a blob. Its size and checksum are made valid, so that mutations reach the fields.
 * Every buffer has its exact size, for AddressSanitizer.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "ikrt_classify.h"
#include "ikrt_detect.h"

#define MOST_INPUTS 70000U
#define MOST_PIXELS 4096U
#define MOST_WORKSPACE 262144U

static const ikrt_channels CHANNELS = {ikrt_channel_gradient, ikrt_channel_grey, ikrt_channel_lbp};
static uint32_t state; /* seeded by the blob, so that an input always does the same */

/* Coverage of the harness's own loops would guide nothing, and take most of the time. */
#define UNWATCHED __attribute__((no_sanitize("coverage", "address", "undefined")))

UNWATCHED static uint32_t draw(void)
{
    state = state * 747796405U + 2891336453U;
    return (state ^ (state >> 15)) * 277803737U;
}

UNWATCHED static uint8_t *random_bytes(size_t count)
{
    uint8_t *bytes = malloc(count);
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)(draw() >> 24);
    }
    return bytes;
}

static void write_u32(uint8_t *at, uint32_t value)
{
    for (int i = 0; i < 4; i++) {
        at[i] = (uint8_t)(value >> (8 * i));
    }
}

/* The unrolled kernels against one term at a time, in 64 bits. */
static void check_scores(const ikrt_model *model, const void *codes)
{
    int32_t *scores = malloc(model->n_outputs * sizeof *scores);
    const uint8_t *table = model->tables;
    ikrt_score(model, IKRT_LINK_ALL, codes, scores);
    for (uint32_t output = 0; output < model->n_outputs; output++) {
        int64_t sum = ikrt_read_i32(&model->bias[4 * output]);
        for (uint32_t i = 0; i < model->n_features; i++) {
            if (model->layout == IKRT_WIDE) {
                sum += ikrt_wide_term(table, ((const uint16_t *)codes)[i], model->segment_bits);
            } else if (model->layout == IKRT_LINEAR16) {
                sum += ikrt_linear16_term(table, ((const uint8_t *)codes)[i]);
            } else {
                sum += ikrt_const16_term(table, ((const uint8_t *)codes)[i]);
            }
            table += ikrt_table_bytes(model->layout, model->segment_bits);
        }
        assert(scores[output] == sum && sum != IKRT_NO_SCORE);
    }
    const int32_t label = ikrt_decide(scores, model->n_outputs, model->threshold);
    assert(label >= 0 && label < (model->n_outputs == 1 ? 2 : (int32_t)model->n_outputs));
    free(scores);
}

/* Integers must get the status and the codes of their floats, and any float's bits must be safe. */
static void encode_rows(const ikrt_model *model, uint8_t *codes, size_t code_bytes)
{
    int32_t *integers = malloc(model->n_inputs * sizeof *integers);
    float *floats = malloc(model->n_inputs * sizeof *floats);
    uint8_t *bytes = malloc(model->n_inputs);
    uint8_t *other = malloc(code_bytes);
    for (uint32_t i = 0; i < model->n_features; i++) {
        const uint32_t column = ikrt_column(model, i);
        const int32_t large = (int32_t)draw();
        integers[column] = large >> (draw() >> 27);
        floats[column] = (float)integers[column];
        bytes[column] = (uint8_t)(large >> 24);
    }
    const ikrt_status status = ikrt_encode_i32(model, IKRT_LINK_ALL, integers, codes);
    assert(ikrt_encode_f32(model, IKRT_LINK_ALL, floats, other) == status);
    assert(memcmp(codes, other, code_bytes) == 0);
    assert(ikrt_encode_u8(model, IKRT_LINK_ALL, bytes, other) >= IKRT_OK);
    for (uint32_t i = 0; i < model->n_features; i++) {
        const uint32_t bits = draw();
        memcpy(&floats[ikrt_column(model, i)], &bits, sizeof bits);
    }
    (void)ikrt_encode_f32(model, IKRT_LINK_ALL, floats, other);
    free(integers);
    free(floats);
    free(bytes);
    free(other);
}

static void describe_crop(const ikrt_model *model, uint32_t width, uint32_t height, uint8_t *codes)
{
    const uint32_t size = ikrt_describe_workspace_bytes(model->descriptor);
    uint16_t *workspace = malloc(size);
    uint8_t *pixels = random_bytes(width * height);
    assert(ikrt_describe(model->descriptor, &CHANNELS, pixels, width, workspace, size, codes) == 0);
    ikrt_widen_codes(model, IKRT_LINK_ALL, codes);
    check_scores(model, codes);
    free(workspace);
    free(pixels);
}

static void detect_in_frame(const ikrt_model *model, uint32_t width, uint32_t height)
{
    ikrt_frame frame = {NULL, 1 + (draw() >> 8) % (2 * width), 1 + (draw() >> 8) % (2 * height), 0};
    uint8_t *pixels = random_bytes(frame.width * frame.height);
    ikrt_search search = {model->threshold, 0, 0, 0, 0, 0, 0, 0, 0};
    search.min_height = (draw() >> 31) * (height / 2 + (draw() >> 8) % height);
    search.scale_step = 90000 + (draw() >> 16);
    search.max_hits = 1 + (draw() >> 28);
    search.roi_x = draw() >> 30;
    search.roi_y = draw() >> 30;
    frame.pixels = pixels;
    frame.stride = frame.width;
    const uint32_t size = ikrt_detect_workspace_bytes(model, draw() >> 26, search.max_hits);
    const uint32_t capacity = draw() >> 30;
    uint16_t *workspace = malloc(size);
    ikrt_box *boxes = malloc(capacity * sizeof *boxes);
    uint32_t count;
    const ikrt_status status =
        ikrt_detect(model, &CHANNELS, &frame, &search, workspace, size, boxes, capacity, &count);
    assert(status != IKRT_ERR_WORKSPACE && count <= (status < IKRT_OK ? 0 : capacity));
    for (uint32_t i = 0; i < count; i++) {
        assert(boxes[i].x >= 0 && boxes[i].x + boxes[i].width <= (int32_t)frame.width);
        assert(boxes[i].y >= 0 && boxes[i].y + boxes[i].height <= (int32_t)frame.height);
    }
    free(pixels);
    free(workspace);
    free(boxes);
}

/* Every section is validated, but pixels are slow, so only some valid blobs go on to see them. */
static void run_on_pixels(const ikrt_model *model, uint8_t *codes)
{
    const ikrt_status status = model->scanner != NULL
                                   ? ikrt_scanner_check(model, &CHANNELS, MOST_WORKSPACE)
                                   : ikrt_descriptor_check(model, &CHANNELS, MOST_WORKSPACE);
    if (status == IKRT_OK) {
        const uint32_t width = ikrt_descriptor_width(model->descriptor);
        const uint32_t height = ikrt_descriptor_height(model->descriptor);
        const uint32_t lot = (draw() >> 8) % (width * height);
        if (width * height <= MOST_PIXELS && lot < 64) {
            describe_crop(model, width, height, codes);
            if (model->scanner != NULL && lot < 8) {
                detect_in_frame(model, width, height);
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t offset = size % 8;
    uint8_t *flash = malloc(offset + size);
    uint8_t *blob = memcpy(flash + offset, data, size);
    ikrt_model model;
    if (size >= 16 && data[size - 1] != 0) { /* the others try the container's own checks */
        write_u32(&blob[8], (uint32_t)size);
        state = ikrt_crc32(blob, (uint32_t)size - 4);
        write_u32(&blob[size - 4], state);
    } else {
        state = 0;
    }
    if (ikrt_open(&model, blob, size, IKRT_LINK_ALL) == IKRT_OK && model.n_inputs <= MOST_INPUTS) {
        const size_t code_bytes = model.n_features * (model.layout == IKRT_WIDE ? 2U : 1U);
        uint8_t *codes = random_bytes(code_bytes);
        if (model.descriptor != NULL) {
            run_on_pixels(&model, codes);
        } else {
            check_scores(&model, codes);
            encode_rows(&model, codes, code_bytes);
        }
        free(codes);
    }
    free(flash);
    return 0;
}
