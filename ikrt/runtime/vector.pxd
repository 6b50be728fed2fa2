# The operations of c/ikrt_vector.h, which says what each does.

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t


cdef extern from "ikrt_vector.h" nogil:
    enum:
        VECTOR "IKRT_VECTOR"
        LANES "(int)IKRT_V_BYTES"

    ctypedef struct Vector "ikrt_v":
        pass

    Vector load "ikrt_v_load"(const void *)
    Vector load_table "ikrt_v_load_table"(const void *)
    Vector load_blocks "ikrt_v_load_blocks"(const void *, const void *)
    Vector load_blocks_f64 "ikrt_v_load_blocks_f64"(const double *, const double *)
    Vector load_blocks_u16 "ikrt_v_load_blocks_u16"(const uint16_t *, const uint16_t *)
    void store "ikrt_v_store"(void *, Vector)
    void store_blocks "ikrt_v_store_blocks"(void *, void *, Vector)
    Vector join "ikrt_v_join"(Vector, Vector)
    Vector last_blocks "ikrt_v_last_blocks"(Vector)
    void prefetch "ikrt_v_prefetch"(uintptr_t)
    Vector splat_u8 "ikrt_v_splat_u8"(uint8_t)
    Vector splat_i32 "ikrt_v_splat_i32"(int32_t)
    Vector splat_f32 "ikrt_v_splat_f32"(float)
    Vector bit_and "ikrt_v_and"(Vector, Vector)
    Vector high_nibble_u8 "ikrt_v_high_nibble_u8"(Vector)
    Vector shift_right_u16 "ikrt_v_shift_right_u16"(Vector, int32_t)
    Vector high_nibble_u16 "ikrt_v_high_nibble_u16"(Vector)
    Vector shift_left_i32 "ikrt_v_shift_left_i32"(Vector, int32_t)
    Vector shift_right_i32 "ikrt_v_shift_right_i32"(Vector, int32_t)
    Vector sub_u8 "ikrt_v_sub_u8"(Vector, Vector)
    Vector add_i16 "ikrt_v_add_i16"(Vector, Vector)
    Vector add_i32 "ikrt_v_add_i32"(Vector, Vector)
    Vector sub_i32 "ikrt_v_sub_i32"(Vector, Vector)
    Vector min_i32 "ikrt_v_min_i32"(Vector, Vector)
    Vector max_i32 "ikrt_v_max_i32"(Vector, Vector)
    Vector max_u32 "ikrt_v_max_u32"(Vector, Vector)
    Vector dot_i8 "ikrt_v_dot_i8"(Vector, Vector)
    Vector dot_i16 "ikrt_v_dot_i16"(Vector, Vector)
    Vector add_f32 "ikrt_v_add_f32"(Vector, Vector)
    Vector sub_f32 "ikrt_v_sub_f32"(Vector, Vector)
    Vector mul_f32 "ikrt_v_mul_f32"(Vector, Vector)
    Vector at_least_f32 "ikrt_v_at_least_f32"(Vector, Vector)
    Vector select_f32 "ikrt_v_select_f32"(Vector, Vector, Vector, Vector)
    Vector count_down_f32 "ikrt_v_count_down_f32"(Vector, Vector, Vector)
    Vector clamp_f32 "ikrt_v_clamp_f32"(Vector, Vector)
    Vector floor_f32 "ikrt_v_floor_f32"(Vector, Vector)
    Vector float_of_i32 "ikrt_v_float_of_i32"(Vector)
    Vector lookup_u8 "ikrt_v_lookup_u8"(Vector, Vector)
    Vector pick_of_4 "ikrt_v_pick_of_4"(const uint32_t *, Vector)
    Vector pick_of_8 "ikrt_v_pick_of_8"(const uint32_t *, Vector)
    Vector pick_of_16 "ikrt_v_pick_of_16"(const uint32_t *, Vector)
    Vector gather_32 "ikrt_v_gather_32"(const uint32_t *, int32_t, Vector)
    Vector widen_low_i16 "ikrt_v_widen_low_i16"(Vector)
    Vector widen_high_i16 "ikrt_v_widen_high_i16"(Vector)
    Vector narrow_i32 "ikrt_v_narrow_i32"(Vector, Vector)
    Vector narrow_i16 "ikrt_v_narrow_i16"(Vector, Vector)
    Vector bytes_of_f32 "ikrt_v_bytes_of_f32"(Vector, Vector, Vector, Vector)
    Vector zip_low_8 "ikrt_v_zip_low_8"(Vector, Vector)
    Vector zip_high_8 "ikrt_v_zip_high_8"(Vector, Vector)
    Vector zip_low_16 "ikrt_v_zip_low_16"(Vector, Vector)
    Vector zip_high_16 "ikrt_v_zip_high_16"(Vector, Vector)
    Vector zip_low_32 "ikrt_v_zip_low_32"(Vector, Vector)
    Vector zip_high_32 "ikrt_v_zip_high_32"(Vector, Vector)
