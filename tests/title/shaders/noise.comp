// Procedural noise.
// program value: OCTAVES=1
// program gradient: OCTAVES=2 GRADIENT
// program ridges: OCTAVES=4 RIDGED ROLLED
// program nebula: OCTAVES=5 GRADIENT RIDGED WARP
float corner(ivec2 cell, vec2 offset) {
    uint bits = scramble(uint(cell.x) * 0x9e37u + uint(cell.y) * 0x7f4a7c15u);
#ifdef GRADIENT
    return dot(vec2(unit(bits), unit(bits << 12)) * 2.0 - 1.0, offset);
#else
    return unit(bits) - 0.5;
#endif
}

float fractal(vec2 at) {
    float sum = 0.0, amplitude = 1.0;
#ifdef ROLLED
    LOOP
#else
    UNROLL
#endif
    for (int i = 0; i < OCTAVES; i++) {
        ivec2 cell = ivec2(floor(at));
        vec2 f = at - vec2(cell), s = f * f * (3.0 - 2.0 * f);
        float n = mix(mix(corner(cell, f), corner(cell + ivec2(1, 0), f - vec2(1, 0)), s.x),
                      mix(corner(cell + ivec2(0, 1), f - vec2(0, 1)), corner(cell + 1, f - 1.0), s.x), s.y);
#ifdef RIDGED
        n = 0.5 - abs(n);
#endif
        sum += n * amplitude;
        amplitude *= 0.45;
        at = mat2(1.4, 1.0, -1.0, 1.4) * at;
    }
    return sum;
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec2 at = centred(texel(id)).xy * 2.0;
#ifdef WARP
    at += 0.3 * vec2(fractal(at.yx), fractal(at + 1.7));
#endif
    colour = mix(constants[0], constants[1], fractal(at));
}
