// The GPUs' number formats, from their definitions.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>

namespace stand_in {

// A float with so many bits of exponent, or with none, a signed integer.
struct Format {
    size_t bytes;
    int exponent_bits, bias;

    double read(const char *data, size_t index) const {
        int64_t bits = 0;
        memcpy(&bits, data + index * bytes, bytes);
        const int unused = 64 - 8 * bytes, mantissa_bits = 8 * bytes - 1 - exponent_bits;
        if (!exponent_bits) return (int64_t)((uint64_t)bits << unused) >> unused;
        const int exponent = bits >> mantissa_bits & ((1 << exponent_bits) - 1);
        const double magnitude = ldexp((bits & ((1ll << mantissa_bits) - 1)) + (exponent ? 1ll << mantissa_bits : 0), std::max(exponent, 1) - bias - mantissa_bits);
        return bits >> (8 * bytes - 1) & 1 ? -magnitude : magnitude;
    }

    void write(char *data, size_t index, double value) const {
        const float single = value;
        const _Float16 half = value;
        uint32_t brain;
        memcpy(&brain, &single, 4), brain = (brain + 0x7fff + (brain >> 16 & 1)) >> 16;
        const int64_t whole = value;
        const void *from = !exponent_bits ? (void *)&whole : bytes == 8 ? (void *)&value : bytes == 4 ? (void *)&single : bias == 15 ? (void *)&half : &brain;
        memcpy(data + index * bytes, from, bytes);
    }
};

constexpr Format F64{8, 11, 1023}, F32{4, 8, 127}, F16{2, 5, 15}, BF16{2, 8, 127}, E4M3{1, 4, 7}, E4M3_FNUZ{1, 4, 8}, E5M2{1, 5, 15};
constexpr Format I8{1, 0, 0}, I32{4, 0, 0}, I64{8, 0, 0};

}  // namespace stand_in
