/* ikrt runtime: the status codes and the model that every other header builds on. */
#ifndef IKRT_H
#define IKRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero is success. A positive status is a valid result with a remark; a negative one has none. */
typedef int32_t ikrt_status;
#define IKRT_OK (0)
#define IKRT_CLAMPED (1)           /* an input lay beyond the range that the tables follow */
#define IKRT_OVERFLOW (2)          /* there were more boxes than room; the best were kept */
#define IKRT_ERR_ARGUMENT (-1)     /* a null pointer, or a size out of range */
#define IKRT_ERR_WORKSPACE (-2)    /* the workspace is too small for this model */
#define IKRT_ERR_INPUT (-3)        /* NaN, infinity, or a value on which the kernel is undefined */
#define IKRT_ERR_TRUNCATED (-4)    /* the blob is shorter than it says */
#define IKRT_ERR_MAGIC (-5)        /* not a blob */
#define IKRT_ERR_VERSION (-6)      /* a blob format that this runtime doesn't read */
#define IKRT_ERR_CHECKSUM (-7)     /* the blob's bytes have changed */
#define IKRT_ERR_CORRUPT (-8)      /* a field is invalid, although the checksum holds */
#define IKRT_ERR_NOT_LINKED (-9)   /* the blob needs a layout or channel that this program lacks */

#define IKRT_CONST16 (0U)
#define IKRT_LINEAR16 (1U)
#define IKRT_WIDE (2U)

/* A view of a blob. It owns nothing: the pointers lead into the blob, which may lie in flash. */
typedef struct {
    const uint8_t *tables;     /* [outputs][features][entries] */
    const uint8_t *bias;       /* [outputs] little-endian int32 */
    const uint8_t *descriptor; /* the descriptor section, or NULL */
    const uint8_t *scanner;    /* the scanner section, or NULL */
    uint32_t descriptor_bytes;
    uint32_t scanner_bytes;
    uint32_t n_features;
    uint32_t n_outputs;
    uint32_t layout;
    uint32_t segment_bits; /* log2 of the segments in a table: 4, or up to 8 in the wide layout */
    int32_t threshold;
} ikrt_model;

#ifdef __cplusplus
}
#endif

#endif
