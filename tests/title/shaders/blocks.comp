// Decodes and encodes compressed texture blocks.
// program colour: COLOUR
// program alpha: ALPHA
// program normal-map: ALPHA NORMAL COLOUR
// program encode: ENCODE
vec3 expand(uint c) { return vec3(c >> 11 & 31u, c >> 5 & 63u, c & 31u) / vec3(31.0, 63.0, 31.0); }

void shade(uint id, inout vec4 colour, inout uint tag) {
    uint ends = word(id >> 2), picks = word(id + 64u);
#ifdef COLOUR
    uint pick = picks >> 2u * (id & 15u) & 3u;
    vec3 a = expand(ends), b = expand(ends >> 16);
    if (pick < 2u) colour.rgb = pick == 0u ? a : b;
    else if ((ends & 0xffffu) > ends >> 16) colour.rgb = mix(a, b, float(pick - 1u) / 3.0);
    else if (pick == 2u) colour.rgb = 0.5 * (a + b);
#endif
#ifdef ALPHA
    uint first = ends & 255u, last = ends >> 8 & 255u, code = picks >> 3u * (id & 7u) & 7u;
    if (code < 2u) tag = code == 0u ? first : last;
    else if (first > last) tag = ((8u - code) * first + (code - 1u) * last) / 7u;
    else tag = code >= 6u ? 255u * (code - 6u) : ((6u - code) * first + (code - 1u) * last) / 5u;
    colour.a = float(tag) / 255.0;
#endif
#ifdef NORMAL
    vec2 slope = (colour.ag - 0.5) * 1.3;
    colour.rgb = vec3(slope, sqrt(1.0 - dot(slope, slope)));
#endif
#ifdef ENCODE
    float low = 1.0, high = 0.0;
    UNROLL for (uint i = 0u; i < 8u; i++) { low = min(low, texel(id + i).x); high = max(high, texel(id + i).x); }
    UNROLL for (uint i = 0u; i < 8u; i++) tag |= uint(round(3.0 * (texel(id + i).x - low) / (high - low))) << 2u * i;
    colour.xy = vec2(low, high);
#endif
}
