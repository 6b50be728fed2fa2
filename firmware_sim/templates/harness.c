/* Calls the exported model as an application would. sim.h says with what. */
#include "model.h"
#include "sim.h"

#define ENTRY __attribute__((section(".harness")))

__attribute__((section(".workspace"))) static model_workspace work;

/* Results are volatile, so that no copy here turns into a memcpy that would count as the model's. */
ENTRY static void copy(volatile int32_t *to, const int32_t *from, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

ENTRY void sim_score_codes(const model_code *codes, volatile int32_t *result)
{
    result[0] = model_score_codes(codes, work.scores);
    copy(&result[1], work.scores, MODEL_OUTPUTS);
}

#ifdef SIM_BOXES
__attribute__((section(".boxes"))) static ikrt_box boxes[SIM_BOXES];
__attribute__((section(".harness.search"))) static const ikrt_search search = {SIM_SEARCH};

ENTRY void sim_decide(const uint8_t *pixels, volatile int32_t *result, uint32_t width,
                      uint32_t height)
{
    const ikrt_frame frame = {pixels, width, height, width};
    uint32_t count;
    result[0] = model_detect(&frame, &search, &work, boxes, SIM_BOXES, &count);
    result[1] = (int32_t)count;
    for (uint32_t i = 0; i < 5 * SIM_BOXES; i++) {
        result[2 + i] = (i < 5 * count) ? ((const int32_t *)boxes)[i] : 0;
    }
}
#else
ENTRY void sim_decide(const void *input, volatile int32_t *result)
{
    int32_t label;
    result[0] = SIM_PREDICT(input, &work, &label);
    result[1] = label;
    copy(&result[2], work.scores, MODEL_OUTPUTS);
}
#endif
