// From scene light to display colour.
// program reinhard:
// program filmic: FILMIC SRGB
// program graded: FILMIC GRADE VIGNETTE DITHER
// program hdr-display: GRADE PQ VIGNETTE
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec3 c = (texel(id).rgb + 0.02) * exp2(2.0 * constants[0].x);
#ifdef VIGNETTE
    vec2 offset = vec2(coordinates(id)) / vec2(8.0, 4.0) - 1.0;
    c *= 1.0 / (1.0 + dot(offset, offset) * constants[1].y);
#endif
#ifdef GRADE
    c = mat3(constants[2].xyz, constants[3].xyz, constants[4].xyz) * mix(vec3(luma(c)), c, 0.8);
    c = pow(c + 0.05 * constants[5].xyz, 0.7 + 0.6 * constants[6].xyz);
#endif
#if defined(FILMIC)
    c = c * (2.5 * c + 0.04) / (c * (2.4 * c + 0.6) + 0.15);
#elif defined(PQ)
    c = pow(c * 0.01, vec3(0.1593));
    c = pow((0.8359 + 18.85 * c) / (1.0 + 18.69 * c), vec3(78.84));
#else
    c /= 1.0 + luma(c);
#endif
#ifdef SRGB
    c = mix(1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, 12.92 * c, lessThan(c, vec3(0.0031308)));
#endif
#ifdef DITHER
    tag = scramble(id + word(0u));
    c += (unit(tag) - 0.5) / 32.0;
#endif
    colour = vec4(c, luma(c));
}
