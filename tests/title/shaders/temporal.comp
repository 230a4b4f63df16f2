// Blends a frame with its history.
// program accumulate:
// program clamped: CLAMP
// program variance: VARIANCE YCOCG
// program sharpened: CLAMP VARIANCE YCOCG MOTION
vec3 space(vec3 c) {
#ifdef YCOCG
    return vec3(0.25 * (c.r + c.b) + 0.5 * c.g, 0.5 * (c.r - c.b), 0.5 * c.g - 0.25 * (c.r + c.b));
#else
    return c;
#endif
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    ivec2 at = coordinates(id);
    vec3 now = space(pixel(at).rgb), low = now, high = now, sum = vec3(0.0), squares = vec3(0.0);
#ifdef MOTION
    vec3 history = space(bilinear(vec2(at) + vec2(0.0, 16.0) + centred(texel(id + 300u)).xy).rgb);
#else
    vec3 history = space(texel(id + 256u).rgb);
#endif
    UNROLL for (int i = 0; i < 9; i++) {
        vec3 tap = space(pixel(at + ivec2(i % 3 - 1, i / 3 - 1)).rgb);
        low = min(low, tap);
        high = max(high, tap);
        sum += tap / 9.0;
        squares += tap * tap / 9.0;
    }
#ifdef VARIANCE
    vec3 spread = sqrt(abs(squares - sum * sum) + 0.01);
    history = clamp(history, sum - spread, sum + spread);
#endif
#ifdef CLAMP
    history = clamp(history, low, high);
#endif
    colour = vec4(mix(history, now, 0.1 + 0.2 * constants[0].x), distance(history, now));
}
