// Displaces a water surface by a sum of waves.
// program ripple: WAVES=2
// program swell: WAVES=4 CHOPPY
// program shore: WAVES=6 CHOPPY FOAM ROLLED
// program gale: WAVES=32 CHOPPY FOAM
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec2 at = centred(texel(id)).xy;
    float fold = 1.0;
#ifdef ROLLED
    LOOP
#else
    UNROLL
#endif
    for (int i = 0; i < WAVES; i++) {
        vec4 wave = constants[i];
        vec2 k = centred(wave).xy;
        float phase = dot(k, at) + sqrt(length(k) + 0.1) * wave.z, height = wave.w / float(WAVES);
        colour.y += height * sin(phase);
#ifdef CHOPPY
        colour.xz += k * height * cos(phase);
        fold -= dot(k, k) * height * sin(phase);
#endif
    }
#ifdef FOAM
    if (fold < 0.9) colour.w = pow(1.0 - fold, 1.5) * texel(id + 128u).w;
#endif
}
