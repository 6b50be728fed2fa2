/* ikrt runtime: the blob loader. docs/blob-format.md gives the bytes and the rules. */
#include "ikrt_records.h"

#define IKRT_MAGIC (0x54524B49U) /* "IKRT" */
#define IKRT_FORMAT (1U)
#define IKRT_HEADER_BYTES (40U)
#define IKRT_CRC_BYTES (4U)
#define IKRT_MAX_INPUTS (0x100000U)
#define IKRT_MAX_OUTPUTS (4096U)
#define IKRT_MAX_WHOLE_KNOT (0x800000)
#define IKRT_SMALLEST_NORMAL_BITS (0x00800000U) /* of a float32 */

#define IKRT_FLAG_NON_NEGATIVE (1U)
#define IKRT_FLAG_WHOLE_KNOTS (2U)
#define IKRT_FLAG_OWN_TAGS (4U)
#define IKRT_FLAGS (7U)

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

IKRT_ONCE uint32_t ikrt_crc32(const uint8_t *data, uint32_t bytes)
{
    uint32_t crc = 0xFFFFFFFFU;
    for (uint32_t i = 0U; i < bytes; i++) {
        /* What a 256-entry table would hold, from the polynomial's few set bits. */
        const uint32_t byte = (crc ^ data[i]) << 24U;
        const uint32_t x = byte ^ (byte << 6U);
        const uint32_t y = x ^ (x >> 1U);
        const uint32_t z = y ^ (x >> 2U);
        crc = (crc >> 8U) ^ z ^ (y >> 4U) ^ (y >> 7U) ^ (z >> 10U) ^ (x >> 16U) ^ (y >> 22U) ^
              (x >> 26U);
    }
    return ~crc;
}

/* The checks below return 0, or something else if a rule is broken. */

IKRT_INLINE uint32_t ikrt_check_positive_normal(uint32_t bits)
{
    return ((bits >= IKRT_SMALLEST_NORMAL_BITS) && (bits < IKRT_INFINITY_BITS)) ? 0U : 1U;
}

IKRT_INLINE ikrt_status ikrt_check_container(const uint8_t *blob, size_t bytes)
{
    ikrt_status status = IKRT_ERR_TRUNCATED;
    if ((bytes >= 4U) && (ikrt_read_u32(blob) != IKRT_MAGIC)) {
        status = IKRT_ERR_MAGIC;
    } else if (bytes >= (IKRT_HEADER_BYTES + IKRT_CRC_BYTES)) {
        const uint32_t size = ikrt_read_u32(&blob[8]);
        if (blob[4] != IKRT_FORMAT) {
            status = IKRT_ERR_VERSION;
        } else if (size < (IKRT_HEADER_BYTES + IKRT_CRC_BYTES)) {
            status = IKRT_ERR_CORRUPT;
        } else if (size <= bytes) {
            status = ikrt_check_crc(blob, size);
        } else {
            /* Truncated. */
        }
    } else {
        /* Truncated. */
    }
    return status;
}

IKRT_ONCE static uint32_t ikrt_read_header(ikrt_model *model, const uint8_t *header)
{
    const uint32_t flags = header[7];
    model->layout = header[5];
    model->segment_bits = header[6];
    model->non_negative = flags & IKRT_FLAG_NON_NEGATIVE;
    model->tag_bytes = (flags & IKRT_FLAG_OWN_TAGS) / IKRT_FLAG_OWN_TAGS;
    model->n_inputs = ikrt_read_u32(&header[12]);
    model->n_features = ikrt_read_u32(&header[16]);
    model->n_outputs = ikrt_read_u16(&header[20]);
    model->scale_bits = ikrt_read_u32(&header[24]);
    model->threshold = ikrt_read_i32(&header[28]);
    model->descriptor_bytes = ikrt_read_u32(&header[32]);
    model->scanner_bytes = ikrt_read_u32(&header[36]);
    if (model->n_features == model->n_inputs) {
        model->column_bytes = 0U;
    } else if (model->n_inputs <= 0x10000U) {
        model->column_bytes = 2U;
    } else {
        model->column_bytes = 4U;
    }

    uint32_t faults = (flags & ~IKRT_FLAGS) | header[23] | (model->tag_bytes * header[22]);
    if (model->descriptor_bytes != 0U) { /* Its codes go to the tables as they are. */
        faults |= model->column_bytes | model->tag_bytes | header[22];
        faults |= (model->n_outputs != 1U) ? model->scanner_bytes : 0U;
    } else {
        faults |= model->scanner_bytes;
    }
    if ((model->layout > IKRT_WIDE) ||
        ((model->segment_bits - 4U) > ((model->layout == IKRT_WIDE) ? 4U : 0U)) ||
        ((model->n_inputs - 1U) >= IKRT_MAX_INPUTS) || (model->n_features > model->n_inputs) ||
        ((model->n_outputs - 1U) >= IKRT_MAX_OUTPUTS)) {
        faults = 1U;
    }
    return faults | ikrt_check_positive_normal(model->scale_bits);
}

/* Sets the pointers, and the room left for records, if the sections before those fit the blob. */
IKRT_ONCE static uint32_t ikrt_place_sections(ikrt_model *model, const uint8_t *blob,
                                              uint32_t *room)
{
    const uint32_t row = model->n_features * ikrt_table_bytes(model->layout, model->segment_bits);
    const uint32_t lists = model->n_features * (model->column_bytes + model->tag_bytes);
    const uint32_t output = row + 4U;
    const uint64_t bytes = ((uint64_t)model->n_outputs * output) + model->descriptor_bytes +
                           model->scanner_bytes + lists;
    const uint32_t body = ikrt_read_u32(&blob[8]) - (IKRT_HEADER_BYTES + IKRT_CRC_BYTES);
    uint32_t faults = 1U;
    if (bytes <= body) {
        model->bias = &blob[IKRT_HEADER_BYTES];
        model->tables = &model->bias[4U * model->n_outputs];
        const uint8_t *descriptor = &model->tables[row * model->n_outputs];
        const uint8_t *scanner = &descriptor[model->descriptor_bytes];
        model->descriptor = (model->descriptor_bytes != 0U) ? descriptor : NULL;
        model->scanner = (model->scanner_bytes != 0U) ? scanner : NULL;
        model->columns = &scanner[model->scanner_bytes];
        model->tags = (model->tag_bytes != 0U)
                          ? &model->columns[model->n_features * model->column_bytes]
                          : &blob[22];
        model->records = &model->columns[lists];
        *room = body - (uint32_t)bytes;
        faults = 0U;
    }
    return faults;
}

/* Neither a score nor any partial sum of one may leave the int32 range. */
IKRT_ONCE static uint32_t ikrt_check_bound(const ikrt_model *model)
{
    const uint32_t last_knot = ikrt_least(model->layout, 1U); /* const16 has none */
    const uint32_t entries = ((uint32_t)1U << model->segment_bits) + last_knot;
    const uint8_t *entry = model->tables;
    uint32_t bounds = 0U; /* ORed, so that a bound's passing 2^31 is seen even if it then wraps */
    for (uint32_t output = 0U; output < model->n_outputs; output++) {
        uint32_t bound = ikrt_magnitude(ikrt_read_i32(&model->bias[4U * output]));
        bounds |= bound;
        for (uint32_t feature = model->n_features; feature > 0U; feature--) {
            uint32_t largest = 0U;
            for (uint32_t left = entries; left > 0U; left--) {
                const bool wide = model->layout == IKRT_WIDE;
                const int32_t value = wide ? ikrt_read_i16(entry) : ikrt_read_i8(entry);
                largest = ikrt_greatest(largest, ikrt_magnitude(value));
                entry = wide ? &entry[2] : &entry[1];
            }
            bound += largest * ((model->layout == IKRT_LINEAR16) ? 16U : 1U);
            bounds |= bound;
        }
    }
    return bounds & IKRT_SIGN_BIT;
}

/* Knots are finite, never -0, and don't decrease. Scales are zero or positive and normal. */
IKRT_ONCE static uint32_t ikrt_check_record(const uint8_t *record, uint32_t bytes, uint32_t whole)
{
    const int32_t limit = (whole != 0U) ? IKRT_MAX_WHOLE_KNOT : 0x7F7FFFFF;
    int32_t previous = -limit;
    uint32_t faults = 0U;
    for (uint32_t at = 0U; at < bytes; at += 4U) {
        uint32_t bits = ikrt_read_u32(&record[at]);
        if (((at & 4U) != 0U) && ((at + 4U) < bytes)) {
            faults |= ikrt_check_positive_normal(bits) * bits;
        } else {
            if ((whole == 0U) && (bits > IKRT_SIGN_BIT)) {
                bits = IKRT_SIGN_BIT - bits; /* minus the magnitude, which sorts as the value */
            }
            const int32_t knot = ikrt_signed(bits);
            if ((knot < previous) || (knot > limit)) {
                faults = 1U;
            }
            previous = knot;
        }
    }
    return faults;
}

/* Checks columns, tags and records, which must fill `room` bytes, and notes what they use. */
IKRT_ONCE static uint32_t ikrt_read_encoder(ikrt_model *model, uint32_t room, uint32_t whole)
{
    uint32_t at = 0U;
    uint32_t first_free = 0U;
    uint32_t faults = 0U;
    model->uses = (uint32_t)IKRT_LINK_CONST16 << model->layout;
    for (uint32_t i = 0U; (i < model->n_features) && (faults == 0U); i++) {
        const uint32_t column = ikrt_column(model, i);
        const uint32_t tag = model->tags[i * model->tag_bytes];
        const uint32_t bytes = ikrt_record_bytes(tag & IKRT_KIND_MASK);
        if ((column < first_free) || (column >= model->n_inputs) || (tag > 15U) ||
            (bytes > (room - at))) {
            faults = 1U;
        } else {
            model->uses |= (uint32_t)IKRT_LINK_IDENTITY << (tag & IKRT_KIND_MASK);
            model->uses |= (tag > IKRT_KIND_MASK) ? IKRT_LINK_OPEN : 0U;
            faults = ikrt_check_record(&model->records[at], bytes, whole);
            at += bytes;
            first_free = column + 1U;
        }
    }
    if (at != 0U) {
        model->uses |= (whole != 0U) ? IKRT_LINK_WHOLE : IKRT_LINK_REAL;
    }
    return (at == room) ? faults : 1U;
}

IKRT_ONCE ikrt_status ikrt_open(ikrt_model *model, const uint8_t *blob, size_t bytes,
                                uint32_t links)
{
    ikrt_status status = IKRT_ERR_ARGUMENT;
    if (model != NULL) {
        if (blob != NULL) {
            status = ikrt_check_container(blob, bytes);
        }
        if (status == IKRT_OK) {
            uint32_t room = 0U;
            uint32_t faults = ikrt_read_header(model, blob);
            if (faults == 0U) {
                faults = ikrt_place_sections(model, blob, &room);
            }
            if (faults == 0U) {
                faults = ikrt_read_encoder(model, room, blob[7] & IKRT_FLAG_WHOLE_KNOTS);
                faults |= ikrt_check_bound(model);
            }
            if (faults != 0U) {
                status = IKRT_ERR_CORRUPT;
            } else if ((model->uses & ~links) != 0U) {
                status = IKRT_ERR_NOT_LINKED;
            } else {
                /* Valid. */
            }
        }
        if (status != IKRT_OK) {
            model->n_outputs = 0U;
        }
    }
    return status;
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
