// Sorts draw keys.
// program network:
// program bitonic: BITONIC GROUP=32
// program odd-even: ODD_EVEN
// program rank: RANK
shared uint keys[GROUP];

#define ORDER(a, b) { uint low = min(a, b); b = max(a, b); a = low; }

void shade(uint id, inout vec4 colour, inout uint tag) {
#if defined(BITONIC) || defined(ODD_EVEN) || defined(RANK)
    keys[LOCAL] = word(id);
    barrier();
#endif
#if defined(BITONIC)
    LOOP for (uint size = 2u; size <= GROUP; size <<= 1) {
        LOOP for (uint span = size >> 1; span > 0u; span >>= 1) {
            uint own = keys[LOCAL], other = keys[LOCAL ^ span];
            barrier();
            keys[LOCAL] = ((LOCAL & size) == 0u) == ((LOCAL & span) == 0u) ? min(own, other) : max(own, other);
            barrier();
        }
    }
    tag = keys[LOCAL];
#elif defined(ODD_EVEN)
    LOOP for (uint pass = 0u; pass < 6u; pass++) {
        if (((LOCAL ^ pass) & 1u) == 0u && LOCAL + 1u < GROUP) ORDER(keys[LOCAL], keys[LOCAL + 1u])
        barrier();
    }
    tag = keys[LOCAL];
#elif defined(RANK)
    LOOP for (uint i = 0u; i < GROUP; i += 4u) tag += uint(keys[i] < keys[LOCAL]);
#else
    uint a = word(4u * id), b = word(4u * id + 1u), c = word(4u * id + 2u), d = word(4u * id + 3u);
    ORDER(a, b) ORDER(c, d) ORDER(a, c) ORDER(b, d) ORDER(b, c)
    tag = (a >> 3) + (b >> 2) + (c >> 1) + d;
#endif
}
