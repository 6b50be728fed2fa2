/* ikrt runtime, internal: walking a blob's encoder section, feature by feature. */
#ifndef IKRT_RECORDS_H
#define IKRT_RECORDS_H

#include "ikrt_tables.h"

/* A tag holds the kind of encoder, and whether the model's curve goes on past each end. */
#define IKRT_IDENTITY (0U)
#define IKRT_AFFINE (1U)
#define IKRT_KNOTS (2U)
#define IKRT_STEP (3U)
#define IKRT_KIND_MASK (3U)
#define IKRT_OPEN_BELOW (4U)
#define IKRT_OPEN_ABOVE (8U)

#define IKRT_STEP_CODE (0xFF00U)
#define IKRT_LAST_CODE (0xFFFFU)

IKRT_INLINE uint32_t ikrt_record_bytes(uint32_t kind)
{
    return (0x08840C00U >> (8U * kind)) & 0xFFU; /* 0, 12, 132 and 8 */
}

IKRT_INLINE uint32_t ikrt_column(const ikrt_model *model, uint32_t feature)
{
    uint32_t column = feature;
    if (model->column_bytes != 0U) {
        const uint8_t *at = &model->columns[feature * model->column_bytes];
        column = (model->column_bytes == 2U) ? ikrt_read_u16(at) : ikrt_read_u32(at);
    }
    return column;
}

IKRT_INLINE bool ikrt_is_whole(const ikrt_model *model, uint32_t links)
{
    return ikrt_uses(model, links, IKRT_LINK_WHOLE, IKRT_LINK_WHOLE | IKRT_LINK_REAL);
}

/* Stores a 16-bit code, or its high byte. */
IKRT_INLINE void ikrt_store_code(const ikrt_model *model, uint32_t links, void *codes,
                                 uint32_t feature, uint32_t code)
{
    if (ikrt_is_wide(model, links)) {
        ((uint16_t *)codes)[feature] = (uint16_t)code;
    } else {
        ((uint8_t *)codes)[feature] = (uint8_t)(code >> 8U);
    }
}

/* The state of one pass over a row. */
typedef struct {
    const uint8_t *record; /* the current feature's */
    uint32_t bytes;        /* of that record */
    uint32_t tag;
    uint32_t clamped; /* not 0 once an input has lain beyond an open end */
    uint32_t invalid; /* not 0 once an input has been refused */
} ikrt_pass;

/* Whether the current feature is of this kind: a constant, unless this and another are linked. */
IKRT_INLINE bool ikrt_is_kind(const ikrt_pass *pass, uint32_t links, uint32_t kind)
{
    const uint32_t kinds = IKRT_LINK_IDENTITY | IKRT_LINK_AFFINE | IKRT_LINK_KNOTS | IKRT_LINK_STEP;
    const uint32_t part = (uint32_t)IKRT_LINK_IDENTITY << kind;
    const uint32_t tagged = ((pass->tag & IKRT_KIND_MASK) == kind) ? part : 0U;
    return ((links & kinds) == part) || ((links & tagged) != 0U);
}

IKRT_INLINE uint32_t ikrt_open_ends(const ikrt_pass *pass, uint32_t links)
{
    return ((links & IKRT_LINK_OPEN) != 0U) ? (pass->tag & ~IKRT_KIND_MASK) : 0U;
}

/* Returns the feature's column. */
IKRT_INLINE uint32_t ikrt_begin_feature(ikrt_pass *pass, const ikrt_model *model, uint32_t links,
                                        uint32_t feature)
{
    pass->tag = model->tags[feature * model->tag_bytes];
    if (ikrt_is_kind(pass, links, IKRT_IDENTITY)) {
        pass->bytes = ikrt_record_bytes(IKRT_IDENTITY);
    } else if (ikrt_is_kind(pass, links, IKRT_STEP)) {
        pass->bytes = ikrt_record_bytes(IKRT_STEP);
    } else if (ikrt_is_kind(pass, links, IKRT_KNOTS)) {
        pass->bytes = ikrt_record_bytes(IKRT_KNOTS);
    } else {
        pass->bytes = ikrt_record_bytes(IKRT_AFFINE);
    }
    return ikrt_column(model, feature);
}

IKRT_INLINE void ikrt_end_feature(ikrt_pass *pass, const ikrt_model *model, uint32_t links,
                                  uint32_t feature, uint32_t code, void *codes)
{
    ikrt_store_code(model, links, codes, feature, code);
    pass->record = &pass->record[pass->bytes];
}

IKRT_INLINE ikrt_status ikrt_pass_status(const ikrt_pass *pass)
{
    ikrt_status status = IKRT_OK;
    if (pass->clamped != 0U) {
        status = IKRT_CLAMPED;
    }
    return (pass->invalid != 0U) ? IKRT_ERR_INPUT : status;
}

#endif
