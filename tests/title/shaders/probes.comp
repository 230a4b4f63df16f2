// Light probes, stored as spherical harmonics.
// program ambient: BANDS=2 PROBES=1
// program irradiance: BANDS=3 PROBES=1 CLAMP
// program grid: BANDS=2 PROBES=8 ROLLED VISIBILITY
// program volume: BANDS=3 PROBES=8 VISIBILITY CLAMP
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec3 n = direction(texel(id)), place = texel(id + 128u).xyz;
    float basis[9] = {0.28, 0.49 * n.y, 0.49 * n.z, 0.49 * n.x, 1.09 * n.x * n.y, 1.09 * n.y * n.z,
                      0.32 * (3.0 * n.z * n.z - 1.0), 1.09 * n.x * n.z, 0.55 * (n.x * n.x - n.y * n.y)};
#ifdef ROLLED
    LOOP
#else
    UNROLL
#endif
    for (uint probe = 0u; probe < PROBES; probe++) {
        vec3 light = vec3(0.0), corner = vec3(probe & 1u, probe >> 1 & 1u, probe >> 2);
        UNROLL for (uint i = 0u; i < BANDS * BANDS; i++) light += centred(constants[9u * probe + i]).rgb * basis[i];
        vec3 weights = mix(1.0 - place, place, corner);
        float weight = weights.x * weights.y * weights.z;
#ifdef VISIBILITY
        float beyond = max(distance(place, corner) - texel(word(id) + probe).x, 0.0);
        weight *= 0.1 / (0.1 + beyond * beyond);
#endif
#ifdef CLAMP
        light = max(light, 0.0);
#endif
        colour += vec4(light, 1.0) * weight;
    }
}
