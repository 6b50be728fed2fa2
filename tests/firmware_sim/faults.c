/* Small programs that behave or misbehave, each behind an entry point of the same name. */
#include <stdint.h>

#define PROGRAM(name)                                                                         \
    uint32_t name##_body(volatile uint8_t *input, uintptr_t n);                               \
    __attribute__((section(".harness"))) void name(uint8_t *input, uint32_t *out, uint32_t n) \
    {                                                                                         \
        *out = name##_body(input, n);                                                         \
    }                                                                                         \
    __attribute__((noinline)) uint32_t name##_body(volatile uint8_t *input, uintptr_t n)

static const uint8_t table[4] = {1, 2, 3, 4};
static const uint8_t *volatile const flash = table;
__attribute__((section(".workspace"))) static volatile uint8_t work[13];

PROGRAM(read_input) { return input[(int32_t)n]; }
PROGRAM(read_unaligned) { return *(volatile uint32_t *)(input + n); }
PROGRAM(read_address) { return *(volatile uint32_t *)n; }
PROGRAM(write_flash) { return *(volatile uint8_t *)flash = 0; }
PROGRAM(write_input) { return input[0] = 0; }
PROGRAM(write_workspace) { return work[(int32_t)n] = 1; }
PROGRAM(jump) { return ((uint32_t (*)(void))n)() + 1; }
PROGRAM(trap) { __builtin_trap(); }
PROGRAM(scale) { return (uint32_t)((((float *)input)[0] - 1.5F) * ((float *)input)[1]); }

PROGRAM(spin)
{
    while (input[0]) {
    }
    return 0;
}

PROGRAM(recurse)
{
    volatile uint8_t frame[64];
    frame[0] = input[0];
    return n ? recurse_body(frame, n - 1) : 0;
}

/* It has no jump, and writes one byte of its frame: painting the stack would miss the rest. */
PROGRAM(leaf)
{
    volatile uint8_t frame[1000];
    frame[n] = 1;
    return frame[n];
}

/* A conditional load that is the first touch of its page, then instructions that must all run. */
PROGRAM(conditional_load)
{
    uint32_t value = 0;
#if defined(__thumb2__)
    __asm__ volatile("cmp %0, #0\n ite eq\n ldrbeq %0, [%1]\n movne %0, #7\n b 1f\n nop\n"
                     "1: add.w %0, %0, #10\n add.w %0, %0, #100"
                     : "+l"(value) : "l"(input) : "cc");
#endif
    return value;
}

/* Five instructions a turn, of mixed lengths where there are any, and one of them never applies. */
PROGRAM(countdown)
{
    __asm__ volatile(
#if defined(__thumb2__)
        "1: cmp.w %0, %0\n it ne\n movne %0, #0\n subs %0, #1\n bne 1b"
#elif defined(__thumb__)
        ".syntax unified\n 1: nop\n dmb\n nop\n subs %0, #1\n bne 1b"
#elif defined(__arm__)
        "1: cmp %0, %0\n nop\n movne %0, #0\n subs %0, #1\n bne 1b"
#elif defined(__aarch64__)
        "1: nop\n nop\n nop\n subs %0, %0, #1\n b.ne 1b"
#elif defined(__riscv)
        "1: nop\n xori %0, %0, 1000\n xori %0, %0, 1000\n addi %0, %0, -1\n bnez %0, 1b"
#else
        "1: nop\n nop\n nop\n addic. %0, %0, -1\n bne 1b"
#endif
        : "+r"(n)::"cc");
    return n;
}
