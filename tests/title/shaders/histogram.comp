// Luminance histograms for exposure.
// program direct:
// program shared: SHARED
// program weighted: SHARED SAMPLES=4 RANGE GROUP=128
// program range: RANGE SAMPLES=2
#ifndef SAMPLES
#define SAMPLES 1
#endif
shared uint bins[32];

void shade(uint id, inout vec4 colour, inout uint tag) {
#ifdef SHARED
    if (LOCAL < 32u) bins[LOCAL] = 0u;
    barrier();
#endif
    UNROLL for (uint i = 0u; i < SAMPLES; i++) {
        colour[i] = log2(luma(texel(id + 128u * i).rgb) + 0.05);
        uint bin = uint(clamp(colour[i] * 6.0 + 28.0, 0.0, 31.0));
        tag = tag << 5 | bin;
#ifdef SHARED
        atomicAdd(bins[bin], i + 1u);
#else
        atomicAdd(counters[bin], i + 1u);
#endif
#ifdef RANGE
        atomicMax(counters[32u + i], bin);
        atomicOr(counters[40u + i], 1u << bin);
#endif
    }
#ifdef SHARED
    barrier();
    if (LOCAL < 32u && bins[LOCAL] != 0u) atomicAdd(counters[LOCAL], bins[LOCAL]);
#endif
}
