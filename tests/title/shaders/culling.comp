// Decides which instances are drawn, and at what detail.
// program spheres:
// program boxes: BOXES DETAIL
// program meshlets: CONE COUNT
// program occlusion: BOXES CONE OCCLUSION DETAIL COUNT
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 bounds = centred(texel(id)), extent = texel(id + 128u) * 0.3;
    float nearest = 9.0;
    UNROLL for (int i = 0; i < 6; i++) {
        vec4 plane = vec4(centred(constants[i]).xyz, 0.4);
#ifdef BOXES
        float reach = dot(abs(plane.xyz), extent.xyz);
#else
        float reach = extent.w;
#endif
        nearest = min(nearest, dot(plane, vec4(bounds.xyz, 1.0)) + reach);
    }
    colour.x = nearest;
    if (nearest < 0.0) return;
#ifdef CONE
    colour.y = dot(direction(bounds.wzyx * 0.5 + 0.5), direction(constants[7]));
    if (colour.y < extent.x) return;
#endif
#ifdef OCCLUSION
    ivec2 at = ivec2(bounds.xy * 7.0 + 8.0);
    colour.z = max(max(pixel(at).w, pixel(at + ivec2(1, 0)).w), max(pixel(at + ivec2(0, 1)).w, pixel(at + 1).w));
    if (bounds.z > colour.z) return;
#endif
    tag = 1u;
#ifdef DETAIL
    colour.w = log2(1.0 + 8.0 * distance(bounds.xyz, constants[8].xyz));
    tag += uint(colour.w) << 1;
#endif
#ifdef COUNT
    atomicAdd(counters[tag >> 1], 1u + (word(id) & 63u));
#endif
}
