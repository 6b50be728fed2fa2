/* ikrt runtime: the sum of one table term for each feature.
 *
 * ikrt_open has proved that no partial sum overflows. Loops are unrolled by hand, because counting
 * and stepping would otherwise cost as much as the lookups.
 */
#include "ikrt_tables.h"

#ifdef IKRT_DSP
#include "ikrt_tables_dsp.h"
#else
/* These two add the terms of features `first` to `first` + 3. */
IKRT_INLINE int32_t ikrt_const16_four(const uint8_t *tables, const uint8_t *codes, uint32_t first,
                                      int32_t sum)
{
    const uint8_t *table = &tables[16U * first];
    return sum + ikrt_const16_term(table, codes[first]) +
           ikrt_const16_term(&table[16], codes[first + 1U]) +
           ikrt_const16_term(&table[32], codes[first + 2U]) +
           ikrt_const16_term(&table[48], codes[first + 3U]);
}

IKRT_INLINE int32_t ikrt_linear16_four(const uint8_t *tables, const uint8_t *codes, uint32_t first,
                                       int32_t sum)
{
    const uint8_t *table = &tables[17U * first];
    return sum + ikrt_linear16_term(table, codes[first]) +
           ikrt_linear16_term(&table[17], codes[first + 1U]) +
           ikrt_linear16_term(&table[34], codes[first + 2U]) +
           ikrt_linear16_term(&table[51], codes[first + 3U]);
}
#endif

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

int32_t ikrt_sum_const16(const uint8_t *tables, const uint8_t *codes, uint32_t count, int32_t bias)
{
    const uint8_t *table = tables;
    const uint8_t *code = codes;
    int32_t sum = bias;
    IKRT_ROLLED
    for (uint32_t left = count >> 4U; left > 0U; left--) {
        sum = ikrt_const16_four(table, code, 0U, sum);
        sum = ikrt_const16_four(table, code, 4U, sum);
        sum = ikrt_const16_four(table, code, 8U, sum);
        sum = ikrt_const16_four(table, code, 12U, sum);
        table = &table[16 * 16];
        code = &code[16];
    }
    IKRT_ROLLED
    for (uint32_t left = (count >> 2U) & 3U; left > 0U; left--) {
        sum = ikrt_const16_four(table, code, 0U, sum);
        table = &table[4 * 16];
        code = &code[4];
    }
    IKRT_ROLLED
    for (uint32_t left = count & 3U; left > 0U; left--) {
        sum += ikrt_const16_term(table, code[0]);
        table = &table[16];
        code = &code[1];
    }
    return sum;
}

int32_t ikrt_sum_linear16(const uint8_t *tables, const uint8_t *codes, uint32_t count, int32_t bias)
{
    const uint8_t *table = tables;
    const uint8_t *code = codes;
    int32_t sum = bias;
    IKRT_ROLLED
    for (uint32_t left = count >> 3U; left > 0U; left--) {
        sum = ikrt_linear16_four(table, code, 0U, sum);
        sum = ikrt_linear16_four(table, code, 4U, sum);
        table = &table[8 * 17];
        code = &code[8];
    }
    IKRT_ROLLED
    for (uint32_t left = count & 7U; left > 0U; left--) {
        sum += ikrt_linear16_term(table, code[0]);
        table = &table[17];
        code = &code[1];
    }
    return sum;
}

int32_t ikrt_sum_wide(const uint8_t *tables, const uint16_t *codes, uint32_t count, int32_t bias,
                      uint32_t segment_bits)
{
    const uint32_t step = ikrt_table_bytes(IKRT_WIDE, segment_bits);
    int32_t sum = bias;
    IKRT_ROLLED
    for (uint32_t i = 0U; i < count; i++) {
        sum += ikrt_wide_term(&tables[i * step], codes[i], segment_bits);
    }
    return sum;
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
