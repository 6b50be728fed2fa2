/* ikrt runtime: the status codes, the model that every other header builds on, and its loader.
 *
 * The runtime uses no heap, recursion, library call or writable global, so every function is
 * reentrant. The functions in its headers trust a model that ikrt_open accepted.
 */
#ifndef IKRT_H
#define IKRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Goes up whenever code generated for one runtime would be wrong with the next. */
#define IKRT_RUNTIME_VERSION (1)

/* Zero is success. A positive status is a valid result with a remark; a negative one has none. */
typedef int32_t ikrt_status;
#define IKRT_OK (0)
#define IKRT_CLAMPED (1)         /* an input lay beyond the range that the tables follow */
#define IKRT_OVERFLOW (2)        /* there were more boxes than room; the best were kept */
#define IKRT_ERR_ARGUMENT (-1)   /* a null pointer, or a size out of range */
#define IKRT_ERR_WORKSPACE (-2)  /* the workspace is too small for this model */
#define IKRT_ERR_INPUT (-3)      /* NaN, infinity, or a value on which the kernel is undefined */
#define IKRT_ERR_TRUNCATED (-4)  /* the blob is shorter than it says */
#define IKRT_ERR_MAGIC (-5)      /* not a blob */
#define IKRT_ERR_VERSION (-6)    /* a blob format that this runtime doesn't read */
#define IKRT_ERR_CHECKSUM (-7)   /* the blob's bytes have changed */
#define IKRT_ERR_CORRUPT (-8)    /* a field is invalid, although the checksum holds */
#define IKRT_ERR_NOT_LINKED (-9) /* the blob needs a layout, encoder or channel that isn't linked */
#define IKRT_ERR_SHAPE (-10)     /* the blob's inputs or outputs aren't those of this program */
#define IKRT_ERR_SELF_TEST (-11) /* a known input gave the wrong answer */

/* What stands in the outputs after an error. No model can produce either. */
#define IKRT_NO_SCORE (INT32_MIN)
#define IKRT_NO_LABEL (-1)

/* Table layouts. */
#define IKRT_CONST16 (0U)
#define IKRT_LINEAR16 (1U)
#define IKRT_WIDE (2U)

/* The parts of the classifier. A model says which it uses, and a caller passes those that it
 * allows as `links`: a constant, so that the compiler leaves the others out.
 */
#define IKRT_LINK_CONST16 (0x001U)
#define IKRT_LINK_LINEAR16 (0x002U)
#define IKRT_LINK_WIDE (0x004U)
#define IKRT_LINK_IDENTITY (0x008U)
#define IKRT_LINK_AFFINE (0x010U)
#define IKRT_LINK_KNOTS (0x020U)
#define IKRT_LINK_STEP (0x040U)
#define IKRT_LINK_WHOLE (0x080U) /* knots that are int32 */
#define IKRT_LINK_REAL (0x100U)  /* knots that are float32 */
#define IKRT_LINK_OPEN (0x200U)  /* the test behind IKRT_CLAMPED */
#define IKRT_LINK_ALL (0x3FFU)

/* Forcing the inlining is what folds `links` away when optimising for size. */
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define IKRT_INLINE static inline __attribute__((always_inline))
#else
#define IKRT_INLINE static inline
#endif

/* A view of a blob. It owns nothing: the pointers lead into the blob, which may lie in flash.
 * Only the threshold may be changed.
 */
typedef struct {
    const uint8_t *tables;     /* [outputs][features][entries] */
    const uint8_t *bias;       /* [outputs] little-endian int32 */
    const uint8_t *descriptor; /* the descriptor section, or NULL */
    const uint8_t *scanner;    /* the scanner section, or NULL */
    const uint8_t *columns;    /* [features] the input that each feature reads */
    const uint8_t *tags;       /* [features], or one for all: encoder kind and open ends */
    const uint8_t *records;    /* the encoders' knots and scales, feature after feature */
    uint32_t descriptor_bytes;
    uint32_t scanner_bytes;
    uint32_t column_bytes; /* of one column: 2 or 4, or 0 if feature i reads input i */
    uint32_t tag_bytes;    /* of one feature: 1, or 0 if all share a tag */
    uint32_t n_inputs;
    uint32_t n_features;
    uint32_t n_outputs;
    uint32_t layout;
    uint32_t segment_bits; /* log2 of the segments in a table: 4, or up to 8 in the wide layout */
    uint32_t uses;         /* IKRT_LINK_ bits */
    uint32_t non_negative; /* not 0: a negative input is an error */
    uint32_t scale_bits;   /* a float32: the score units in one unit of SVM margin */
    int32_t threshold;     /* score units; with one output, class 1 wins above it */
} ikrt_model;

/* Validates every field of a blob, and proves that no input can overflow its scores. An image
 * model also needs ikrt_descriptor_check or ikrt_scanner_check, as a generated NAME_open does.
 *
 * model  out  valid while the blob stays in place, unchanged; after an error it has no outputs
 * blob   in   [bytes], at any alignment
 * bytes  in   how many may be read: the blob's size, or that of the flash slot that holds it
 * links  in   IKRT_LINK_ bits: what the caller will pass to the other functions
 *
 * Returns IKRT_OK, IKRT_ERR_ARGUMENT, IKRT_ERR_TRUNCATED, IKRT_ERR_MAGIC, IKRT_ERR_VERSION,
 * IKRT_ERR_CHECKSUM, IKRT_ERR_CORRUPT or IKRT_ERR_NOT_LINKED.
 */
ikrt_status ikrt_open(ikrt_model *model, const uint8_t *blob, size_t bytes, uint32_t links);

/* CRC-32/ISO-HDLC, as in zlib and AUTOSAR's Crc_CalculateCRC32: width 32, polynomial 0x04C11DB7,
 * initial value 0xFFFFFFFF, input and result reflected, final XOR 0xFFFFFFFF. The nine bytes
 * "123456789" give 0xCBF43926.
 */
uint32_t ikrt_crc32(const uint8_t *data, uint32_t bytes);

#ifdef __cplusplus
}
#endif

#endif
