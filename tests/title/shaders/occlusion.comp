// Ambient occlusion in screen space.
// program contact: TAPS=2
// program spiral: TAPS=6 SPIRAL
// program horizon: TAPS=4 HORIZON TILED
// program bent-normals: TAPS=16 SPIRAL HORIZON BENT
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec2 at = vec2(coordinates(id));
    vec4 centre = pixel(coordinates(id));
    UNROLL for (int i = 0; i < TAPS; i++) {
#ifdef SPIRAL
        float angle = fract(centre.x + float(i) * 0.382) * 2.0 * PI - PI;
        vec2 offset = vec2(cos(angle), sin(angle)) * (0.6 + 0.1 * float(i));
#else
        vec2 offset = centred(constants[i]).xy * 2.0;
#endif
        float rise = bilinear(at + offset).w - centre.w;
#ifdef HORIZON
        LOOP for (float reach = 2.0; reach < 3.5; reach++)
            rise = max(rise, (pixel(coordinates(id) + ivec2(i - 2, reach)).w - centre.w) / reach);
        rise *= inversesqrt(1.0 + rise * rise);
#endif
        colour.w += saturate(rise) / float(TAPS);
#ifdef BENT
        colour.xyz += normalize(vec3(offset, 1.0 + rise)) / float(TAPS);
#endif
    }
}
