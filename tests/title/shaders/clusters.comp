// Sorts lights into screen tiles, and shades by the lists.
// program mask:
// program walk: WALK
// program tiles: TILES TILED
// program forward: TILES WALK
shared uint nearest, farthest, lit;

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec3 position = texel(id).xyz;
#ifdef TILES
    if (LOCAL == 0u) { nearest = ~0u; farthest = 0u; lit = 0u; }
    barrier();
    atomicMin(nearest, word(id) >> 25);
    atomicMax(farthest, word(id) >> 25);
    barrier();
    if (LOCAL < 16u && constants[LOCAL].z * 200.0 < float(farthest - nearest)) atomicOr(lit, 1u << LOCAL);
    barrier();
    tag = lit;
#else
    LOOP for (uint i = 0u; i < 12u; i++) tag |= uint(distance(constants[i].xyz, position) < constants[i].w) << i;
#endif
#ifdef WALK
    LOOP for (uint left = tag; left != 0u; left &= left - 1u) {
        uint light = uint(findLSB(left));
        vec3 offset = constants[light].xyz - position;
        colour += constants[light + 16u] / (1.0 + 8.0 * dot(offset, offset));
    }
#endif
}
