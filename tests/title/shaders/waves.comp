// Wave operations, used so that the result is the same for any subgroup size.
// program skip-empty: VOTE
// program waterfall: WATERFALL
// program append: APPEND
// program depth-range: RANGE
// program offsets: PREFIX
// program wave-sum: SUM GROUP=128
shared uint totals[GROUP];

// The sum of `total` over the earlier subgroups.
uint earlier(uint total) {
    if (subgroupElect()) totals[gl_SubgroupID] = total;
    barrier();
    uint sum = 0u;
    LOOP for (uint i = 0u; i < gl_SubgroupID; i++) sum += totals[i];
    return sum;
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    uint bits = word(id);
    colour = texel(id);
#if defined(VOTE)
    bool wet = bits % 37u == 0u;
    if (subgroupAny(wet)) colour = mix(colour, sqrt(colour + 0.1) * constants[0], float(wet));
#elif defined(WATERFALL)
    uint material = bits & 7u;
    LOOP for (uint turn = 0u; turn < 8u; turn++) {
        uint first = subgroupBroadcastFirst(material);
        if (first == material) {
            colour = colour * constants[first] + constants[first + 8u];
            break;
        }
    }
#elif defined(APPEND)
    uvec4 alive = subgroupBallot(colour.w > 0.4);
    tag = earlier(subgroupBallotBitCount(alive)) + subgroupBallotExclusiveBitCount(alive);
#elif defined(RANGE)
    uint far = subgroupMax(bits >> 8), near = subgroupMin(bits >> 8);
    if (subgroupElect()) {
        atomicMax(counters[gl_WorkGroupID.x], far);
        atomicMax(counters[gl_WorkGroupID.x + 8u], ~near);
    }
#elif defined(PREFIX)
    tag = earlier(subgroupAdd(bits & 255u)) + subgroupInclusiveAdd(bits & 255u);
#else
    float sum = subgroupAdd(luma(colour.rgb));
    if (subgroupElect()) totals[gl_SubgroupID] = floatBitsToUint(sum);
    barrier();
    sum = 0.0;
    LOOP for (uint i = 0u; i < gl_NumSubgroups; i++) sum += uintBitsToFloat(totals[i]);
    colour *= float(GROUP) / sum;
#endif
}
