/* ikrt runtime: the rows of a pyramid level, straight from the frame. */
#include "ikrt_scan.h"

/* Positions are moved right by this many pixels, so that those outside the frame are positive. */
#define IKRT_POSITION_ORIGIN (4096)
#define IKRT_NO_ROW (0xFFFFFFFFU)

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

static uint32_t ikrt_span_bytes(uint32_t width)
{
    return 2U * (width + IKRT_ROW_ALIGNMENT + IKRT_ROW_ALIGNMENT);
}

uint32_t ikrt_level_bytes(uint32_t width)
{
    return 3U * ikrt_span_bytes(width);
}

/* The averaged pixel left of the centre of level pixel x, and the distance to it in 1/65536. */
static int32_t ikrt_position(const ikrt_level *level, int32_t x, uint32_t *fraction)
{
    const int32_t half_step = (int32_t)level->step / 2;
    const int32_t moved = (x * (int32_t)level->step) + half_step - 0x8000 +
                          (IKRT_POSITION_ORIGIN * 0x10000);
    *fraction = (uint32_t)moved & 0xFFFFU;
    return (moved / 0x10000) - IKRT_POSITION_ORIGIN;
}

void ikrt_level_start(ikrt_level *level, const ikrt_frame *frame, uint32_t scale, int32_t x,
                      uint32_t width, uint8_t *scratch)
{
    level->frame = frame;
    level->octave = 0U;
    while ((scale >> level->octave) >= (2U * IKRT_UNIT_SCALE)) {
        level->octave++;
    }
    level->step = scale >> level->octave;
    level->width = width;

    const int32_t left = ikrt_position(level, x, &level->fraction);
    const uint32_t last = (frame->width >> level->octave) - 1U;
    level->span = ((level->fraction + ((width - 1U) * level->step)) >> 16U) + 2U;
    level->before = ikrt_clamp(-left, level->span - 1U);
    level->first = ikrt_clamp(left, last);
    level->inside = (ikrt_clamp(left + (int32_t)level->span - 1, last) - level->first) + 1U;
    level->blend = scratch;
    for (uint32_t i = 0U; i < 2U; i++) {
        level->held[i] = IKRT_NO_ROW;
        level->means[i] = &scratch[(i + 1U) * ikrt_span_bytes(width)];
    }
}

/* Rounded means of `count` squares of 2^octave pixels. */
static void ikrt_average(const uint8_t *pixels, uint32_t stride, uint32_t octave, uint32_t count,
                         uint8_t *means)
{
    const uint32_t side = (uint32_t)1U << octave;
    for (uint32_t i = 0U; i < count; i++) {
        const uint8_t *square = &pixels[i * side];
        uint32_t sum = (side * side) / 2U;
        for (uint32_t y = 0U; y < side; y++) {
            const uint8_t *line = &square[(size_t)y * stride];
            for (uint32_t x = 0U; x < side; x += 2U) {
                sum += (uint32_t)line[x] + line[x + 1U];
            }
        }
        means[i] = (uint8_t)(sum >> (2U * octave));
    }
}

static const uint8_t *ikrt_averaged_row(ikrt_level *level, int32_t y)
{
    const ikrt_frame *frame = level->frame;
    const uint32_t octave = level->octave;
    const uint32_t row = ikrt_clamp(y, (frame->height >> octave) - 1U);
    const size_t start = ((size_t)row * frame->stride) + level->first;
    const uint8_t *pixels = &frame->pixels[start << octave];
    if (octave != 0U) {
        const uint32_t parity = row & 1U;
        if (level->held[parity] != row) {
            ikrt_average(pixels, frame->stride, octave, level->inside, level->means[parity]);
            level->held[parity] = row;
        }
        pixels = level->means[parity];
    }
    return pixels;
}

/* `share` of the second pixel, in 1/256. */
IKRT_INLINE uint8_t ikrt_mix(uint32_t first, uint32_t second, uint32_t share)
{
    return (uint8_t)(((first << 8U) + ((second - first) * share) + 128U) >> 8U);
}

static void ikrt_blend_rows(const uint8_t *upper, const uint8_t *lower, uint32_t share,
                            uint32_t count, uint8_t *blend)
{
    for (uint32_t x = 0U; x < count; x++) {
        blend[x] = ikrt_mix(upper[x], lower[x], share);
    }
}

static void ikrt_blend_columns(const ikrt_level *level, uint8_t *row)
{
    const uint8_t *blend = level->blend;
    const uint32_t step = level->step;
    const uint32_t width = level->width;
    uint32_t position = level->fraction;
    for (uint32_t x = 0U; x < width; x++) {
        const uint8_t *pair = &blend[position >> 16U];
        row[x] = ikrt_mix(pair[0], pair[1], (position >> 8U) & 0xFFU);
        position += step;
    }
}

void ikrt_level_row(ikrt_level *level, int32_t y, uint8_t *row)
{
    uint32_t fraction;
    const int32_t above = ikrt_position(level, y, &fraction);
    const uint8_t *upper = ikrt_averaged_row(level, above);
    const uint8_t *lower = ikrt_averaged_row(level, above + 1);
    uint8_t *blend = level->blend;
    const uint32_t end = level->before + level->inside;
    ikrt_blend_rows(upper, lower, fraction >> 8U, level->inside, &blend[level->before]);
    for (uint32_t x = 0U; x < level->before; x++) {
        blend[x] = blend[level->before];
    }
    for (uint32_t x = end; x < level->span; x++) {
        blend[x] = blend[end - 1U];
    }
    ikrt_blend_columns(level, row);
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
