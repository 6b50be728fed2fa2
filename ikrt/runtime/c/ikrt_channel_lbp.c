/* ikrt runtime: counts of uniform local binary patterns in cells.
 *
 * Bit i of a pattern says that neighbour i, clockwise from the top left, is brighter than the
 * centre.
 */
#include "ikrt_planes.h"

#define IKRT_LBP_RUN (128U) /* pixels whose patterns are made together */

#define IKRT_START_SEC_CONST
#include "ikrt_memmap.h"

/* The 58 patterns with at most two changes around the circle get a bin each, in numerical order. */
static const uint8_t ikrt_lbp_bin[256] = {
     0U,  1U,  2U,  3U,  4U, 58U,  5U,  6U,  7U, 58U, 58U, 58U,  8U, 58U,  9U, 10U,
    11U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 12U, 58U, 58U, 58U, 13U, 58U, 14U, 15U,
    16U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U,
    17U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 18U, 58U, 58U, 58U, 19U, 58U, 20U, 21U,
    22U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U,
    58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U,
    23U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U,
    24U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 25U, 58U, 58U, 58U, 26U, 58U, 27U, 28U,
    29U, 30U, 58U, 31U, 58U, 58U, 58U, 32U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 33U,
    58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 34U,
    58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U,
    58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 35U,
    36U, 37U, 58U, 38U, 58U, 58U, 58U, 39U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 40U,
    58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 41U,
    42U, 43U, 58U, 44U, 58U, 58U, 58U, 45U, 58U, 58U, 58U, 58U, 58U, 58U, 58U, 46U,
    47U, 48U, 58U, 49U, 58U, 58U, 58U, 50U, 51U, 52U, 58U, 53U, 54U, 55U, 56U, 57U};

#define IKRT_STOP_SEC_CONST
#include "ikrt_memmap.h"

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

/* Patterns are made for a word of pixels at a time: a vector, or else 32 bits. */
#ifdef IKRT_IMAGE_VECTORS
typedef ikrt_v ikrt_lbp_word;
#define IKRT_LBP_WORD_BYTES IKRT_V_BYTES

IKRT_INLINE ikrt_v ikrt_lbp_load(const uint8_t *pixels)
{
    return ikrt_v_load(pixels);
}

IKRT_INLINE ikrt_v ikrt_lbp_bit(ikrt_v centre, const uint8_t *neighbour)
{
    return ikrt_v_min_u8(ikrt_v_excess_u8(ikrt_v_load(neighbour), centre), ikrt_v_splat_u8(1U));
}

IKRT_INLINE ikrt_v ikrt_lbp_append(ikrt_v pattern, ikrt_v bit)
{
    return ikrt_v_or(ikrt_v_add_i16(pattern, pattern), bit);
}

IKRT_INLINE void ikrt_lbp_store(uint8_t *patterns, ikrt_v pattern)
{
    ikrt_v_store(patterns, pattern);
}
#else
typedef uint32_t ikrt_lbp_word;
#define IKRT_LBP_WORD_BYTES (4U)

IKRT_INLINE uint32_t ikrt_lbp_load(const uint8_t *pixels)
{
    return ~ikrt_load_word(pixels);
}

/* Four pixels at once: the top bit of the mean of a neighbour and the inverted centre. */
IKRT_INLINE uint32_t ikrt_lbp_bit(uint32_t inverse, const uint8_t *neighbour)
{
    const uint32_t pixels = ikrt_load_word(neighbour);
#ifdef IKRT_DSP
    const uint32_t means = __uhadd8(pixels, inverse);
#else
    const uint32_t means = (pixels & inverse) + (((pixels ^ inverse) >> 1U) & 0x7F7F7F7FU);
#endif
    return (means >> 7U) & 0x01010101U;
}

IKRT_INLINE uint32_t ikrt_lbp_append(uint32_t pattern, uint32_t bit)
{
    return (pattern << 1U) | bit;
}

IKRT_INLINE void ikrt_lbp_store(uint8_t *patterns, uint32_t pattern)
{
    ikrt_store_word(patterns, pattern);
}
#endif

/* Patterns of the `count` pixels below and right of `line`, and of a few more to fill a word. */
static void ikrt_lbp_patterns(const uint8_t *line, uint32_t stride, uint32_t count,
                              uint8_t *patterns)
{
    for (uint32_t x = 0U; x < count; x += IKRT_LBP_WORD_BYTES) {
        const uint8_t *above = &line[x];
        const uint8_t *middle = &above[stride];
        const uint8_t *below = &middle[stride];
        const ikrt_lbp_word centre = ikrt_lbp_load(&middle[1]);
        ikrt_lbp_word pattern = ikrt_lbp_bit(centre, middle);
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, below));
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, &below[1]));
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, &below[2]));
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, &middle[2]));
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, &above[2]));
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, &above[1]));
        pattern = ikrt_lbp_append(pattern, ikrt_lbp_bit(centre, above));
        ikrt_lbp_store(&patterns[x], pattern);
    }
}

/* Successive counts go to different cells, so that none waits for the one before. */
static void ikrt_lbp_count(const uint8_t *patterns, size_t side, size_t cells, size_t pitch,
                           uint16_t *sums)
{
    for (size_t x = 0U; x < side; x += 2U) {
        const uint8_t *pair = &patterns[x];
        const bool both = (x + 1U) < side;
        for (size_t cell = 0U; cell < cells; cell++) {
            uint16_t *counts = &sums[cell];
            counts[ikrt_lbp_bin[pair[cell * side]] * pitch]++;
            if (both) {
                counts[ikrt_lbp_bin[pair[(cell * side) + 1U]] * pitch]++;
            }
        }
    }
}

void ikrt_channel_lbp(const ikrt_cell_row *row)
{
    const uint32_t side = row->side;
    const uint32_t together = IKRT_LBP_RUN / side;
    const uint32_t entries = IKRT_LBP_BINS * row->pitch;
    uint16_t *sums = row->sums;
    uint8_t patterns[IKRT_LBP_RUN];
    for (uint32_t i = 0U; i < entries; i++) {
        sums[i] = 0U;
    }
    for (uint32_t y = 0U; y < side; y++) {
        for (uint32_t cell = 0U; cell < row->count; cell += together) {
            const uint32_t cells =
                ((row->count - cell) < together) ? (row->count - cell) : together;
            ikrt_lbp_patterns(&row->pixels[(y * row->stride) + (cell * side)], row->stride,
                              cells * side, patterns);
            ikrt_lbp_count(patterns, side, cells, row->pitch, &sums[cell]);
        }
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
