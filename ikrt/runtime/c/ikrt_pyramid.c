/* ikrt runtime: the rows of a pyramid level, straight from the frame. */
#include "ikrt_scan.h"

/* Positions are moved right by this many pixels, so that those outside the frame are positive. */
#define IKRT_POSITION_ORIGIN (4096)
#define IKRT_NO_ROW (0xFFFFFFFFU)
#define IKRT_EVEN (0x00FF00FFU)
#define IKRT_HALVES (0x00800080U)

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
    uint32_t i = 0U;
#ifdef IKRT_IMAGE_VECTORS
    const uint32_t together = IKRT_V_BYTES >> octave;
    for (; (together != 0U) && ((i + together) <= count); i += together) {
        uint16_t pairs[IKRT_V_BYTES / 2U];
        ikrt_v_store(pairs, ikrt_sum_pairs(&pixels[i * side], stride, side));
        for (uint32_t k = 0U; (octave == 1U) && (k < (IKRT_V_BYTES / 2U)); k++) {
            means[i + k] = (uint8_t)((pairs[k] + 2U) >> 2U);
        }
        for (uint32_t k = 0U; (octave != 1U) && (k < together); k++) {
            uint32_t sum = (side * side) / 2U;
            for (uint32_t x = 0U; x < (side / 2U); x++) {
                sum += pairs[(k * (side / 2U)) + x];
            }
            means[i + k] = (uint8_t)(sum >> (2U * octave));
        }
    }
#endif
    for (; i < count; i++) {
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

#ifdef IKRT_IMAGE_VECTORS
/* ikrt_mix on uint16. */
IKRT_INLINE ikrt_v ikrt_mix_vector(ikrt_v first, ikrt_v second, ikrt_v share)
{
    const ikrt_v change = ikrt_v_mul_i16(ikrt_v_sub_i16(second, first), share);
    const ikrt_v rounded =
        ikrt_v_shift_right_u16(ikrt_v_add_i16(change, ikrt_v_splat_u16(128U)), 8);
    return ikrt_v_and(ikrt_v_add_i16(first, rounded), ikrt_v_splat_u16(0xFFU));
}

/* Eight pixels of a row for each block of a vector, as uint16. The second block's lie 16 further.
 * With a step under 2, eight pixels come from the 16 bytes that one lookup reaches.
 */
IKRT_INLINE ikrt_v ikrt_blend_eight(const uint8_t *blend, uint32_t position, uint32_t step,
                                    ikrt_v positions, ikrt_v ramp)
{
    const ikrt_v bytes = ikrt_v_load_blocks(&blend[position >> 16U],
                                            &blend[(position + (16U * step)) >> 16U]);
    const ikrt_v low = ikrt_v_add_i32(ikrt_v_and(positions, ikrt_v_splat_i32(0xFFFF)), ramp);
    const ikrt_v high = ikrt_v_add_i32(low, ikrt_v_splat_i32(4 * (int32_t)step));
    const ikrt_v places =
        ikrt_v_narrow_i32(ikrt_v_shift_right_u32(low, 8), ikrt_v_shift_right_u32(high, 8));
    const ikrt_v twice =
        ikrt_v_mul_i16(ikrt_v_shift_right_u16(places, 8), ikrt_v_splat_u16(0x0101U));
    const ikrt_v pairs = ikrt_v_lookup_u8(bytes, ikrt_v_add_i16(twice, ikrt_v_splat_u16(0x0100U)));
    const ikrt_v low_byte = ikrt_v_splat_u16(0xFFU);
    return ikrt_mix_vector(ikrt_v_and(pairs, low_byte), ikrt_v_shift_right_u16(pairs, 8),
                           ikrt_v_and(places, low_byte));
}
#endif

static void ikrt_blend_rows(const uint8_t *upper, const uint8_t *lower, uint32_t share,
                            uint32_t count, uint8_t *blend)
{
    uint32_t x = 0U;
#ifdef IKRT_IMAGE_VECTORS
    const ikrt_v shares = ikrt_v_splat_u16((uint16_t)share);
    const ikrt_v zero = ikrt_v_splat_u16(0U);
    for (; (count >= IKRT_V_BYTES) && (x < count); x += IKRT_V_BYTES) {
        /* The last vector steps back, so as not to read beyond the frame. */
        const uint32_t at = ((x + IKRT_V_BYTES) <= count) ? x : (count - IKRT_V_BYTES);
        const ikrt_v a = ikrt_v_load(&upper[at]);
        const ikrt_v b = ikrt_v_load(&lower[at]);
        const ikrt_v low =
            ikrt_mix_vector(ikrt_v_zip_low_8(a, zero), ikrt_v_zip_low_8(b, zero), shares);
        const ikrt_v high =
            ikrt_mix_vector(ikrt_v_zip_high_8(a, zero), ikrt_v_zip_high_8(b, zero), shares);
        ikrt_v_store(&blend[at], ikrt_v_narrow_i16(low, high));
    }
#else
    /* Four pixels at once: the even and the odd ones each get 16 bits of a word. */
    const uint32_t rest = 256U - share;
    for (; (x + 4U) <= count; x += 4U) {
        const uint32_t a = ikrt_load_word(&upper[x]);
        const uint32_t b = ikrt_load_word(&lower[x]);
        const uint32_t even = ((a & IKRT_EVEN) * rest) + ((b & IKRT_EVEN) * share) + IKRT_HALVES;
        const uint32_t odd =
            (((a >> 8U) & IKRT_EVEN) * rest) + (((b >> 8U) & IKRT_EVEN) * share) + IKRT_HALVES;
        ikrt_store_word(&blend[x], ((even >> 8U) & IKRT_EVEN) | (odd & ~IKRT_EVEN));
    }
#endif
    for (; x < count; x++) {
        blend[x] = ikrt_mix(upper[x], lower[x], share);
    }
}

static void ikrt_blend_columns(const ikrt_level *level, uint8_t *row)
{
    const uint8_t *blend = level->blend;
    const uint32_t step = level->step;
    const uint32_t width = level->width;
    uint32_t position = level->fraction;
#ifdef IKRT_IMAGE_VECTORS
    const uint32_t steps[4] = {0U, step, 2U * step, 3U * step};
    const uint32_t far = position + (16U * step);
    const uint32_t starts[2][4] = {{position, position, position, position}, {far, far, far, far}};
    const ikrt_v ramp = ikrt_v_load_table(steps);
    ikrt_v positions = ikrt_v_load_blocks(starts[0], starts[1]);
    for (uint32_t x = 0U; x < width; x += IKRT_V_BYTES) {
        const ikrt_v later = ikrt_v_add_i32(positions, ikrt_v_splat_i32(8 * (int32_t)step));
        const ikrt_v first = ikrt_blend_eight(blend, position, step, positions, ramp);
        const ikrt_v second = ikrt_blend_eight(blend, position + (8U * step), step, later, ramp);
        ikrt_v_store(&row[x], ikrt_v_narrow_i16(first, second));
        position += IKRT_V_BYTES * step;
        positions = ikrt_v_add_i32(positions, ikrt_v_splat_i32((int32_t)(IKRT_V_BYTES * step)));
    }
#else
    for (uint32_t x = 0U; x < width; x++) {
        const uint8_t *pair = &blend[position >> 16U];
        row[x] = ikrt_mix(pair[0], pair[1], (position >> 8U) & 0xFFU);
        position += step;
    }
#endif
}

void ikrt_level_row(ikrt_level *level, int32_t y, uint8_t *row)
{
    uint32_t fraction;
    const int32_t above = ikrt_position(level, y, &fraction);
    const uint8_t *upper = ikrt_averaged_row(level, above);
    const uint8_t *lower = ikrt_averaged_row(level, above + 1);
    /* At a power of two the columns stay as they are, and the one extra fits in the row's room. */
    const bool whole =
        (level->step == IKRT_UNIT_SCALE) && ((level->width % IKRT_ROW_ALIGNMENT) != 0U);
    uint8_t *blend = whole ? row : level->blend;
    const uint32_t end = level->before + level->inside;
    ikrt_blend_rows(upper, lower, fraction >> 8U, level->inside, &blend[level->before]);
    for (uint32_t x = 0U; x < level->before; x++) {
        blend[x] = blend[level->before];
    }
    for (uint32_t x = end; x < level->span; x++) {
        blend[x] = blend[end - 1U];
    }
    if (!whole) {
        ikrt_blend_columns(level, row);
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
