// Integer chores: addresses, checksums and searches.
// program morton: MORTON
// program checksum: CRC
// program free-slots: SLOTS
// program page-table: PAGES
// program binary-search: SEARCH
// program random: RANDOM
uint spread(uint x) {
    x = (x | x << 16) & 0x030000ffu;
    x = (x | x << 8) & 0x0300f00fu;
    x = (x | x << 4) & 0x030c30c3u;
    return (x | x << 2) & 0x09249249u;
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    uint bits = word(id);
#if defined(MORTON)
    tag = spread(bits & 1023u) | spread(bits >> 10 & 1023u) << 1 | spread(bits >> 20 & 1023u) << 2;
#elif defined(CRC)
    tag = ~bits;
    UNROLL for (int i = 0; i < 24; i++) tag = tag >> 1 ^ (0xedb88320u & -(tag & 1u));
#elif defined(SLOTS)
    LOOP for (uint left = bits & word(id + 1u) & word(id + 2u); left != 0u; left &= left - 1u)
        tag = tag * 33u + uint(findLSB(left)) + uint(bitCount(left));
    tag ^= bitfieldReverse(bits) >> uint(findMSB(bits | 1u) & 7);
#elif defined(PAGES)
    uint width = (word(0u) & 63u) + 3u, entry = word(bits / width);
    tag = bitfieldInsert(entry, bits % width, 4, 7) + uint(bitfieldExtract(int(entry), 9, 11) / 7);
    atomicXor(counters[entry & 63u], tag);
#elif defined(SEARCH)
    LOOP for (uint end = 200u + (bits & 255u); tag < end;) {
        uint middle = (tag + end) >> 1;
        if ((middle << 23 | word(middle) >> 9) < bits) tag = middle + 1u; else end = middle;
    }
#else
    uint key = word(id + 128u), high, carry;
    UNROLL for (int i = 0; i < 7; i++) {
        umulExtended(bits, 0xd256d193u, high, bits);
        key = uaddCarry(key, high, carry);
        bits ^= key + carry;
    }
    tag = bits;
    colour = vec4(unit(bits), unit(key), float(int(bits) >> 20), 0.0);
#endif
}
