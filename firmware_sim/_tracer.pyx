"""Calls a function in unicorn once for each sample, and watches it with native hooks.

A Python hook slows the emulator a hundredfold; the block hook here slows it by about a tenth, so
every sample's instructions are counted. unicorn is reached through the addresses of its C
functions, so nothing links against it.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t

import numpy as np

cdef enum:  # from unicorn.h
    HOOK_EXCEPTION = 1 << 0
    HOOK_CODE = 1 << 2
    HOOK_BLOCK = 1 << 3
    HOOK_READ_AND_WRITE = 1 << 10 | 1 << 11
    HOOK_TLB_FILL = 1 << 17
    MEM_READ = 16
    MEM_WRITE = 17
    MEM_FETCH = 18
    PROT_READ = 1
    PROT_WRITE = 2
    PROT_EXEC = 4
    ARM_CPSR = 3

cdef enum:
    ARM_DATA_ABORT = 4  # QEMU's number for that exception
    IT_BITS = 0x0600FC00
    PAGE_MASK = 0xFFF
    SIGNAL_INTERVAL = 1 << 21  # instructions between looks at Ctrl-C

cpdef enum Stop:
    RETURNED
    BAD_READ
    BAD_WRITE
    BAD_FETCH
    UNALIGNED
    RUNAWAY
    EXCEPTION
    INTERRUPTED

ctypedef int (*start_function)(void *, uint64_t, uint64_t, uint64_t, size_t) noexcept nogil
ctypedef int (*stop_function)(void *) noexcept nogil
ctypedef int (*register_function)(void *, int, void *) noexcept nogil
ctypedef int (*memory_function)(void *, uint64_t, void *, uint64_t) noexcept nogil
ctypedef int (*hook_function)(
    void *, size_t *, int, void *, void *, uint64_t, uint64_t, ...
) noexcept nogil

cdef struct Page:  # uc_tlb_entry
    uint64_t address
    int permissions

cdef struct Region:
    uint64_t start, end, permissions

cdef struct Block:  # a run of instructions that ends in a jump
    uint32_t size, instructions
    uint64_t visits

cdef struct Trace:
    void *engine
    stop_function emu_stop
    register_function reg_read, reg_write
    const Region *regions
    Py_ssize_t n_regions
    Block *blocks  # one for each halfword of code
    const uint8_t *halfwords  # the length of the instruction that would start there
    uint64_t code_start, code_size
    uint64_t executed, limit, next_pause
    uint64_t last_block, lowest_sp, highest_sp
    int sp_register
    bint is_arm, wide_registers, faults_on_unaligned
    Stop stop
    uint64_t fault_address
    int fault_size
    void *owner


cdef void halt(Trace *trace, Stop stop, uint64_t address, int size) noexcept nogil:
    if trace.stop == RETURNED:
        trace.stop = stop
        trace.fault_address = address
        trace.fault_size = size
    trace.emu_stop(trace.engine)


cdef void pause(Trace *trace) noexcept with gil:
    trace.next_pause = min(trace.limit, trace.executed + SIGNAL_INTERVAL)
    if trace.executed > trace.limit:
        halt(trace, RUNAWAY, 0, 0)
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        (<Tracer> trace.owner).interruption = error
        halt(trace, INTERRUPTED, 0, 0)


cdef void on_block(void *engine, uint64_t address, uint32_t size, Trace *trace) noexcept nogil:
    # Counting by instruction hook would miss the Thumb instructions whose condition fails.
    cdef uint64_t first = (address - trace.code_start) >> 1, at = first
    cdef Block *block = &trace.blocks[first]
    if block.size != size:
        block.size = size
        block.instructions = 0
        while at < min(first + (size >> 1), trace.code_size >> 1):
            at += trace.halfwords[at]
            block.instructions += 1
    block.visits += 1
    trace.last_block = address
    trace.executed += block.instructions
    if trace.executed > trace.next_pause:
        pause(trace)


cdef void on_instruction(
    void *engine, uint64_t address, uint32_t size, Trace *trace
) noexcept nogil:
    cdef uint64_t sp
    cdef uint32_t narrow
    if trace.wide_registers:
        trace.reg_read(engine, trace.sp_register, &sp)
    else:
        trace.reg_read(engine, trace.sp_register, &narrow)
        sp = narrow
    trace.lowest_sp = min(trace.lowest_sp, sp)
    trace.highest_sp = max(trace.highest_sp, sp)


cdef void leave_it_block(Trace *trace) noexcept nogil:
    # Before a hook on a load or store, unicorn writes the state of a Thumb IT block to the CPSR.
    # Translated code takes those bits to be zero, so they would condition the next block instead.
    cdef uint32_t status
    if trace.is_arm:
        trace.reg_read(trace.engine, ARM_CPSR, &status)
        if status & IT_BITS:
            status &= ~<uint32_t> IT_BITS
            trace.reg_write(trace.engine, ARM_CPSR, &status)


cdef void on_exception(void *engine, uint32_t number, Trace *trace) noexcept nogil:
    # on_new_page has caught every other cause of a data abort.
    halt(trace, UNALIGNED if number == ARM_DATA_ABORT and trace.is_arm else EXCEPTION, 0, 0)


cdef inline Stop violation(int access) noexcept nogil:
    return BAD_WRITE if access == MEM_WRITE else BAD_FETCH if access == MEM_FETCH else BAD_READ


cdef inline uint64_t permission(int access) noexcept nogil:
    return PROT_WRITE if access == MEM_WRITE else PROT_EXEC if access == MEM_FETCH else PROT_READ


cdef uint8_t on_new_page(
    void *engine, uint64_t address, int access, Page *page, Trace *trace
) noexcept nogil:
    # unicorn takes its slow path for each store to a page that could hold code, and by default
    # every page could. Telling it which pages do makes code that stores several times faster.
    cdef Py_ssize_t i
    if access != MEM_FETCH:
        leave_it_block(trace)
    page.address = address
    page.permissions = 0
    for i in range(trace.n_regions):
        if trace.regions[i].start <= address | PAGE_MASK and (
            address & ~<uint64_t> PAGE_MASK < trace.regions[i].end
        ):
            page.permissions |= <int> trace.regions[i].permissions
    if page.permissions & permission(access):
        return True
    halt(trace, violation(access), address, 0)
    return False


cdef void on_access(
    void *engine, int access, uint64_t address, int size, int64_t value, Trace *trace
) noexcept nogil:
    cdef Py_ssize_t i
    leave_it_block(trace)
    if trace.faults_on_unaligned and address & (size - 1):
        halt(trace, UNALIGNED, address, size)
    for i in range(trace.n_regions):
        if trace.regions[i].start <= address and address + size <= trace.regions[i].end:
            if trace.regions[i].permissions & permission(access):
                return
    halt(trace, violation(access), address, size)


cdef class Tracer:
    cdef Trace trace
    cdef start_function emu_start
    cdef memory_function mem_read, mem_write
    cdef hook_function hook_add
    cdef object arrays, interruption
    cdef readonly object blocks

    def __init__(
        self,
        uintptr_t engine,
        functions,
        const uint64_t[:, ::1] regions,
        uint64_t code_start,
        const uint8_t[::1] halfwords,
        int register_bytes,
        bint is_arm,
    ):
        self.emu_start = <start_function> <uintptr_t> functions("uc_emu_start")
        self.trace.reg_write = <register_function> <uintptr_t> functions("uc_reg_write")
        self.mem_read = <memory_function> <uintptr_t> functions("uc_mem_read")
        self.mem_write = <memory_function> <uintptr_t> functions("uc_mem_write")
        self.hook_add = <hook_function> <uintptr_t> functions("uc_hook_add")
        self.trace.emu_stop = <stop_function> <uintptr_t> functions("uc_emu_stop")
        self.trace.reg_read = <register_function> <uintptr_t> functions("uc_reg_read")
        self.arrays = (regions, halfwords)  # the trace points into them
        self.blocks = np.zeros(
            len(halfwords), [("size", "u4"), ("instructions", "u4"), ("visits", "u8")]
        )
        self.trace.blocks = <Block *> <uintptr_t> self.blocks.ctypes.data
        self.trace.engine = <void *> engine
        self.trace.owner = <void *> self
        self.trace.regions = <const Region *> &regions[0, 0]
        self.trace.n_regions = regions.shape[0]
        self.trace.halfwords = &halfwords[0]
        self.trace.code_start = self.trace.last_block = code_start
        self.trace.code_size = 2 * halfwords.shape[0]
        self.trace.wide_registers = register_bytes == 8
        self.trace.is_arm = is_arm
        self.trace.lowest_sp = <uint64_t> -1
        self.hook(HOOK_TLB_FILL, <void *> on_new_page, False)
        self.hook(HOOK_EXCEPTION, <void *> on_exception, False)
        self.hook(HOOK_BLOCK, <void *> on_block, True)

    cdef hook(self, int kind, void *callback, bint code_only):
        cdef size_t handle
        cdef uint64_t first = self.trace.code_start if code_only else 0
        cdef uint64_t last = first + self.trace.code_size - 1 if code_only else <uint64_t> -1
        if self.hook_add(self.trace.engine, &handle, kind, callback, &self.trace, first, last):
            raise RuntimeError("unicorn refused a hook")

    def watch_stack(self, int sp_register):
        self.trace.sp_register = sp_register
        self.hook(HOOK_CODE, <void *> on_instruction, True)

    def watch_accesses(self, bint faults_on_unaligned):
        self.trace.faults_on_unaligned = faults_on_unaligned
        self.hook(HOOK_READ_AND_WRITE, <void *> on_access, False)

    def run(
        self,
        uint64_t entry,
        uint64_t exit,
        const uint64_t[:, ::1] registers,
        uint64_t input_address,
        const uint8_t[:, ::1] inputs,
        uint64_t output_address,
        uint8_t[:, ::1] outputs,
        int64_t[::1] counts,
        uint64_t limit,
    ):
        cdef Trace *trace = &self.trace
        cdef Py_ssize_t done = 0, i
        cdef uint32_t narrow
        trace.stop = RETURNED
        trace.next_pause = trace.executed
        with nogil:
            while done < inputs.shape[0]:
                for i in range(registers.shape[0]):
                    narrow = <uint32_t> registers[i, 1]
                    trace.reg_write(
                        trace.engine,
                        <int> registers[i, 0],
                        <void *> &registers[i, 1] if trace.wide_registers else <void *> &narrow,
                    )
                self.mem_write(
                    trace.engine, input_address, <void *> &inputs[done, 0], inputs.shape[1]
                )
                self.mem_write(trace.engine, output_address, &outputs[done, 0], outputs.shape[1])
                counts[done] = -<int64_t> trace.executed
                trace.limit = trace.executed + limit
                if self.emu_start(trace.engine, entry, exit, 0, 0) and trace.stop == RETURNED:
                    trace.stop = EXCEPTION
                if trace.stop != RETURNED:
                    break
                self.mem_read(trace.engine, output_address, &outputs[done, 0], outputs.shape[1])
                counts[done] += trace.executed
                done += 1
        if trace.stop == INTERRUPTED:
            raise self.interruption
        return done

    @property
    def stack_bytes(self):
        return self.trace.highest_sp - self.trace.lowest_sp if self.trace.highest_sp else 0

    @property
    def fault(self):
        cdef Trace *trace = &self.trace
        return Stop(trace.stop), trace.fault_address, trace.fault_size, trace.last_block
