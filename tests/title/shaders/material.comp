// Picks each pixel's material at run time.
// program two-sided: KINDS=2
// program props: KINDS=4 DETAIL
// program layered: KINDS=6 LAYERS=3
// program everything: KINDS=8 LAYERS=6 DETAIL FLAT
vec4 evaluate(uint kind, vec4 surface, vec4 tint) {
    vec3 normal = direction(surface);
    switch (kind % KINDS) {
    case 0u: return tint * normal.z;
    case 1u: return vec4(reflect(tint.xyz, normal), surface.w);
    case 2u: return mix(tint, surface, pow(1.05 - normal.z, 3.0));
    case 3u: return tint * smoothstep(0.2, 0.8, abs(sin(surface.x * 3.0 + surface.y - 2.0)));
    case 4u: return vec4(refract(-direction(tint), normal, 0.75), 1.0);
    case 5u: return exp(-tint * 3.0 * surface.w);
    case 6u: return vec4(atan(normal.y, normal.z), acos(0.9 * normal.x), tint.zw);
    default: return floor(surface * 4.0) * 0.25 * tint;
    }
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 surface = texel(id);
    tag = word(id);
#ifdef DETAIL
    surface = mix(surface, bilinear(surface.zw * 4.0), 0.3);
#endif
    colour = evaluate(tag & 255u, surface, constants[0]);
#ifdef LAYERS
#ifdef FLAT
    UNROLL
#else
    LOOP
#endif
    for (uint i = 1u; i < LAYERS; i++)
        colour = mix(colour, evaluate(tag >> 4u * i & 255u, surface, constants[i]), texel(id + 64u * i).w);
#endif
}
