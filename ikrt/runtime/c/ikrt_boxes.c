/* ikrt runtime: keeps the best hits, and suppresses those that a better one covers. */
#include "ikrt_scan.h"

/* A box goes if this much of it, or of a better one, is common to both: 65%. */
#define IKRT_COVER_PARTS (13U)
#define IKRT_COVER_WHOLE (20U)

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

static uint16_t *ikrt_hit(const ikrt_hits *hits, uint32_t index)
{
    return &hits->heap[index * IKRT_HIT_SIZE];
}

static bool ikrt_is_worse(const uint16_t *hit, const uint16_t *other)
{
    uint32_t i = 0U;
    while ((i < (IKRT_HIT_SIZE - 1U)) && (hit[i] == other[i])) {
        i++;
    }
    return hit[i] > other[i];
}

static void ikrt_copy_hit(uint16_t *to, const uint16_t *from)
{
    for (uint32_t i = 0U; i < IKRT_HIT_SIZE; i++) {
        to[i] = from[i];
    }
}

/* Puts a hit in place of the worst among the first `count`. */
static void ikrt_replace_worst(const ikrt_hits *hits, uint32_t count, const uint16_t *hit)
{
    uint32_t hole = 0U;
    for (uint32_t child = 1U; child < count; child = (2U * hole) + 1U) {
        const bool right = ((child + 1U) < count) &&
                           ikrt_is_worse(ikrt_hit(hits, child + 1U), ikrt_hit(hits, child));
        const uint32_t worse = child + (right ? 1U : 0U);
        if (!ikrt_is_worse(ikrt_hit(hits, worse), hit)) {
            break;
        }
        ikrt_copy_hit(ikrt_hit(hits, hole), ikrt_hit(hits, worse));
        hole = worse;
    }
    ikrt_copy_hit(ikrt_hit(hits, hole), hit);
}

void ikrt_hits_add(ikrt_hits *hits, int32_t score, const ikrt_window *window)
{
    const uint32_t rank = (IKRT_SIGN_BIT - 1U) - (uint32_t)score;
    const uint16_t hit[IKRT_HIT_SIZE] = {
        (uint16_t)(rank >> 16U),  (uint16_t)rank,        (uint16_t)(window->scale >> 16U),
        (uint16_t)window->scale,  (uint16_t)window->row, (uint16_t)window->column};
    if (hits->count < hits->capacity) {
        uint32_t hole = hits->count;
        while ((hole > 0U) && ikrt_is_worse(hit, ikrt_hit(hits, (hole - 1U) / 2U))) {
            ikrt_copy_hit(ikrt_hit(hits, hole), ikrt_hit(hits, (hole - 1U) / 2U));
            hole = (hole - 1U) / 2U;
        }
        ikrt_copy_hit(ikrt_hit(hits, hole), hit);
        hits->count++;
    } else {
        hits->overflowed = true;
        if (ikrt_is_worse(hits->heap, hit)) {
            ikrt_replace_worst(hits, hits->count, hit);
        }
    }
}

static void ikrt_sort_hits(const ikrt_hits *hits)
{
    for (uint32_t left = hits->count; left > 1U; left--) {
        uint16_t last[IKRT_HIT_SIZE];
        ikrt_copy_hit(last, ikrt_hit(hits, left - 1U));
        ikrt_copy_hit(ikrt_hit(hits, left - 1U), hits->heap);
        ikrt_replace_worst(hits, left - 1U, last);
    }
}

/* A distance in half level pixels, as whole frame pixels, and at most `limit`. */
static int32_t ikrt_to_frame(uint32_t halves, uint32_t scale, uint32_t limit)
{
    const uint32_t pixels = (uint32_t)((((uint64_t)halves * scale) + IKRT_UNIT_SCALE) >> 17U);
    return (int32_t)((pixels < limit) ? pixels : limit);
}

/* The object's extent along one axis, in the window at the given place. */
static void ikrt_extent(const ikrt_axis *axis, uint32_t place, uint32_t scale, uint32_t limit,
                        int32_t *start, int32_t *size)
{
    const uint32_t halves =
        (2U * place * axis->side) + axis->window - axis->object - (2U * axis->pad);
    *start = ikrt_to_frame(halves, scale, limit);
    *size = ikrt_to_frame(halves + (2U * axis->object), scale, limit) - *start;
}

static uint32_t ikrt_common(int32_t start, int32_t size, int32_t other_start, int32_t other_size)
{
    const int32_t end = start + size;
    const int32_t other_end = other_start + other_size;
    const int32_t common = ((end < other_end) ? end : other_end) -
                           ((start > other_start) ? start : other_start);
    return ikrt_clamp(common, IKRT_MAX_FRAME_SIDE);
}

static bool ikrt_is_covered(const ikrt_box *box, const ikrt_box *better, uint32_t count)
{
    const uint32_t area = (uint32_t)box->width * (uint32_t)box->height;
    bool covered = false;
    for (uint32_t i = 0U; (i < count) && !covered; i++) {
        const ikrt_box *other = &better[i];
        const uint32_t across = ikrt_common(box->x, box->width, other->x, other->width);
        if (across != 0U) {
            const uint32_t common =
                across * ikrt_common(box->y, box->height, other->y, other->height);
            const uint32_t other_area = (uint32_t)other->width * (uint32_t)other->height;
            const uint32_t smaller = (area < other_area) ? area : other_area;
            covered = common > ((smaller * IKRT_COVER_PARTS) / IKRT_COVER_WHOLE);
        }
    }
    return covered;
}

ikrt_status ikrt_hits_to_boxes(ikrt_hits *hits, const ikrt_model *model, const ikrt_frame *frame,
                               ikrt_box *boxes, uint32_t capacity, uint32_t *count)
{
    ikrt_axis across;
    ikrt_axis down;
    uint32_t kept = 0U;
    bool full = false;
    ikrt_axes(model, &across, &down);
    ikrt_sort_hits(hits);
    for (uint32_t i = 0U; (i < hits->count) && !full; i++) {
        const uint16_t *hit = ikrt_hit(hits, i);
        const uint32_t scale = ((uint32_t)hit[2] << 16U) | hit[3];
        ikrt_box box;
        ikrt_extent(&across, hit[5], scale, frame->width, &box.x, &box.width);
        ikrt_extent(&down, hit[4], scale, frame->height, &box.y, &box.height);
        box.score = ikrt_signed((IKRT_SIGN_BIT - 1U) - (((uint32_t)hit[0] << 16U) | hit[1]));
        if (!ikrt_is_covered(&box, boxes, kept)) {
            full = kept == capacity;
            if (!full) {
                boxes[kept].x = box.x;
                boxes[kept].y = box.y;
                boxes[kept].width = box.width;
                boxes[kept].height = box.height;
                boxes[kept].score = box.score;
                kept++;
            }
        }
    }
    *count = kept;
    return (full || hits->overflowed) ? IKRT_OVERFLOW : IKRT_OK;
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
