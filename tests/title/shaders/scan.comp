// Prefix sums in shared memory.
// program doubling:
// program up-down: SWEEP GROUP=128
// program segmented: SEGMENTS
// program compact: SCATTER GROUP=32
shared uint sums[GROUP], moved[GROUP];

void shade(uint id, inout vec4 colour, inout uint tag) {
    uint own = word(id) & 0x3ffu;
#if defined(SEGMENTS)
    own |= word(id) >> 29 == 0u ? 0x80000000u : 0u;
#elif defined(SCATTER)
    own &= 1u;
    moved[LOCAL] = 0u;
#endif
    sums[LOCAL] = own;
#ifdef SWEEP
    LOOP for (uint span = 1u; span < GROUP; span <<= 1) {
        barrier();
        if (((LOCAL + 1u) & (2u * span - 1u)) == 0u) sums[LOCAL] += sums[LOCAL - span];
    }
    LOOP for (uint span = GROUP / 4; span > 0u; span >>= 1) {
        barrier();
        if (((LOCAL + 1u) & (2u * span - 1u)) == 0u && LOCAL + span < GROUP) sums[LOCAL + span] += sums[LOCAL];
    }
#else
    UNROLL for (uint span = 1u; span < GROUP; span <<= 1) {
        barrier();
        uint left = LOCAL >= span ? sums[LOCAL - span] : 0u;
        barrier();
#ifdef SEGMENTS
        if (int(sums[LOCAL]) >= 0)
#endif
        sums[LOCAL] += left;
    }
#endif
    barrier();
    tag = sums[LOCAL];
#ifdef SCATTER
    if (own != 0u) moved[tag - 1u] = id;
    barrier();
    colour = texel(moved[LOCAL]);
#endif
}
