/* ikrt runtime: memory-section hooks in the AUTOSAR style. They do nothing by default.
 *
 * A source file defines one of the macros below and includes this header, so it has no guard.
 * Build with -DIKRT_MEMMAP='"Ikrt_MemMap.h"' to have your own header turn them into pragmas.
 */
#ifdef IKRT_MEMMAP
#include IKRT_MEMMAP
#endif

#undef IKRT_START_SEC_CODE
#undef IKRT_STOP_SEC_CODE
#undef IKRT_START_SEC_CONST
#undef IKRT_STOP_SEC_CONST
#undef IKRT_START_SEC_CALIB
#undef IKRT_STOP_SEC_CALIB
