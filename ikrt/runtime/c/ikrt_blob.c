/* ikrt runtime: the blob loader. docs/blob-format.md gives the bytes and numbers the rules. */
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

/* The part of a blob that no section has claimed yet. */
typedef struct {
    const uint8_t *next;
    uint32_t left;
    uint32_t faults; /* not 0 once a rule has been broken */
} ikrt_reader;

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

uint32_t ikrt_crc32(const uint8_t *data, uint32_t bytes)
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

static void ikrt_require(ikrt_reader *reader, int32_t rule)
{
    reader->faults |= (rule != 0) ? 0U : 1U;
}

/* Claims the next section. Its bytes may be read only while there are no faults. */
static const uint8_t *ikrt_claim(ikrt_reader *reader, uint32_t bytes)
{
    const uint8_t *section = reader->next;
    if (bytes <= reader->left) {
        reader->next = &section[bytes];
        reader->left -= bytes;
    } else {
        reader->faults = 1U;
    }
    return section;
}

static int32_t ikrt_is_positive_normal(uint32_t bits)
{
    return ((bits >= IKRT_SMALLEST_NORMAL_BITS) && (bits < IKRT_INFINITY_BITS)) ? 1 : 0;
}

static ikrt_status ikrt_check_container(const uint8_t *blob, size_t bytes)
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

static void ikrt_read_header(ikrt_model *model, ikrt_reader *reader, const uint8_t *header)
{
    const uint32_t flags = header[7];
    model->layout = header[5];
    model->segment_bits = header[6];
    model->non_negative = flags & IKRT_FLAG_NON_NEGATIVE;
    model->tag_bytes = ((flags & IKRT_FLAG_OWN_TAGS) != 0U) ? 1U : 0U;
    model->n_inputs = ikrt_read_u32(&header[12]);
    model->n_features = ikrt_read_u32(&header[16]);
    model->n_outputs = ikrt_read_u16(&header[20]);
    model->tags = &header[22];
    model->scale_bits = ikrt_read_u32(&header[24]);
    model->threshold = ikrt_read_i32(&header[28]);
    model->descriptor_bytes = ikrt_read_u32(&header[32]);
    model->scanner_bytes = ikrt_read_u32(&header[36]);
    model->column_bytes = 0U;
    if (model->n_features != model->n_inputs) {
        model->column_bytes = (model->n_inputs > 0x10000U) ? 4U : 2U;
    }

    const uint32_t most_bits = (model->layout == IKRT_WIDE) ? 8U : 4U;
    const uint32_t spare = (flags & ~IKRT_FLAGS) | header[23] | (model->tag_bytes * header[22]);
    if ((spare != 0U) || (model->layout > IKRT_WIDE) || (model->segment_bits < 4U) ||
        (model->segment_bits > most_bits) || ((model->n_inputs - 1U) >= IKRT_MAX_INPUTS) ||
        (model->n_features > model->n_inputs) || ((model->n_outputs - 1U) >= IKRT_MAX_OUTPUTS) ||
        (ikrt_is_positive_normal(model->scale_bits) == 0)) {
        reader->faults = 1U;
    }
}

/* Claims one output's tables. Neither its score nor any partial sum may leave the int32 range. */
static void ikrt_read_tables(const ikrt_model *model, ikrt_reader *reader, int32_t bias)
{
    const uint32_t bytes = ikrt_table_bytes(model->layout, model->segment_bits);
    const uint32_t step = (model->layout == IKRT_WIDE) ? 2U : 1U;
    const uint32_t weight = (model->layout == IKRT_LINEAR16) ? 16U : 1U;
    uint32_t bound = (bias < 0) ? (0U - (uint32_t)bias) : (uint32_t)bias;
    for (uint32_t i = 0U; (i < model->n_features) && (bound < IKRT_SIGN_BIT); i++) {
        const uint8_t *table = ikrt_claim(reader, bytes);
        uint32_t largest = 0U;
        for (uint32_t at = 0U; (at < bytes) && (reader->faults == 0U); at += step) {
            const int32_t entry = (step == 2U) ? ikrt_read_i16(&table[at]) : ikrt_read_i8(&table[at]);
            const uint32_t size = (entry < 0) ? (0U - (uint32_t)entry) : (uint32_t)entry;
            largest = (size > largest) ? size : largest;
        }
        bound += largest * weight;
    }
    reader->faults |= bound & IKRT_SIGN_BIT;
}

/* Knots are finite, never -0, and don't decrease. Scales are zero or positive and normal. */
static void ikrt_check_record(ikrt_reader *reader, const uint8_t *record, uint32_t bytes,
                              uint32_t knot_type)
{
    const int32_t limit = (knot_type == IKRT_LINK_WHOLE) ? IKRT_MAX_WHOLE_KNOT : 0x7F7FFFFF;
    int32_t previous = -limit;
    for (uint32_t at = 0U; (at < bytes) && (reader->faults == 0U); at += 4U) {
        uint32_t bits = ikrt_read_u32(&record[at]);
        if (((at & 4U) != 0U) && ((at + 4U) < bytes)) {
            ikrt_require(reader, (bits == 0U) ? 1 : ikrt_is_positive_normal(bits));
        } else {
            if ((knot_type == IKRT_LINK_REAL) && (bits > IKRT_SIGN_BIT)) {
                bits = IKRT_SIGN_BIT - bits; /* minus the magnitude, which sorts as the value */
            }
            const int32_t knot = ikrt_signed(bits);
            ikrt_require(reader, ((knot >= previous) && (knot <= limit)) ? 1 : 0);
            previous = knot;
        }
    }
}

static void ikrt_read_encoder(ikrt_model *model, ikrt_reader *reader, uint32_t knot_type)
{
    uint32_t first_free = 0U;
    model->columns = ikrt_claim(reader, model->n_features * model->column_bytes);
    if (model->tag_bytes != 0U) {
        model->tags = ikrt_claim(reader, model->n_features);
    }
    model->records = reader->next;
    for (uint32_t i = 0U; (i < model->n_features) && (reader->faults == 0U); i++) {
        const uint32_t column = ikrt_column(model, i);
        const uint32_t tag = model->tags[i * model->tag_bytes];
        const uint32_t kind = tag & IKRT_KIND_MASK;
        const uint32_t bytes = ikrt_record_bytes(kind);
        reader->faults |= tag >> 4U;
        ikrt_require(reader, ((column >= first_free) && (column < model->n_inputs)) ? 1 : 0);
        ikrt_check_record(reader, ikrt_claim(reader, bytes), bytes, knot_type);
        first_free = column + 1U;
        model->uses |= (uint32_t)IKRT_LINK_IDENTITY << kind;
        model->uses |= (kind != IKRT_IDENTITY) ? knot_type : 0U;
        model->uses |= (tag > IKRT_KIND_MASK) ? IKRT_LINK_OPEN : 0U;
    }
}

static void ikrt_read_sections(ikrt_model *model, ikrt_reader *reader, uint32_t flags)
{
    model->uses = (uint32_t)IKRT_LINK_CONST16 << model->layout;
    model->bias = ikrt_claim(reader, 4U * model->n_outputs);
    model->tables = reader->next;
    for (uint32_t i = 0U; (i < model->n_outputs) && (reader->faults == 0U); i++) {
        ikrt_read_tables(model, reader, ikrt_read_i32(&model->bias[4U * i]));
    }
    model->descriptor = NULL;
    model->scanner = NULL;
    if (model->descriptor_bytes != 0U) {
        /* A descriptor's codes go to the tables as they are. */
        model->descriptor = ikrt_claim(reader, model->descriptor_bytes);
        reader->faults |= model->column_bytes | model->tag_bytes | model->tags[0];
    }
    if (model->scanner_bytes != 0U) {
        model->scanner = ikrt_claim(reader, model->scanner_bytes);
        ikrt_require(reader, ((model->descriptor != NULL) && (model->n_outputs == 1U)) ? 1 : 0);
    }
    ikrt_read_encoder(model, reader,
                      ((flags & IKRT_FLAG_WHOLE_KNOTS) != 0U) ? IKRT_LINK_WHOLE : IKRT_LINK_REAL);
    reader->faults |= reader->left;
}

ikrt_status ikrt_open(ikrt_model *model, const uint8_t *blob, size_t bytes, uint32_t links)
{
    ikrt_status status = IKRT_ERR_ARGUMENT;
    if ((model != NULL) && (blob != NULL)) {
        status = ikrt_check_container(blob, bytes);
    }
    if (status == IKRT_OK) {
        const uint32_t body = ikrt_read_u32(&blob[8]) - IKRT_HEADER_BYTES - IKRT_CRC_BYTES;
        ikrt_reader reader = {&blob[IKRT_HEADER_BYTES], body, 0U};
        ikrt_read_header(model, &reader, blob);
        if (reader.faults == 0U) {
            ikrt_read_sections(model, &reader, blob[7]);
        }
        if (reader.faults != 0U) {
            status = IKRT_ERR_CORRUPT;
        } else {
            status = ((model->uses & ~links) == 0U) ? IKRT_OK : IKRT_ERR_NOT_LINKED;
        }
    }
    if ((status != IKRT_OK) && (model != NULL)) {
        model->n_outputs = 0U;
    }
    return status;
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
