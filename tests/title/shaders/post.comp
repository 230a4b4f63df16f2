// Lens effects and upscaling.
// program threshold: THRESHOLD
// program aberration: ABERRATION
// program motion-blur: MOTION
// program sharpen: SHARPEN TILED
// program bicubic: BICUBIC
// program bokeh: BOKEH=24 THRESHOLD
void shade(uint id, inout vec4 colour, inout uint tag) {
    ivec2 cell = coordinates(id);
    vec2 at = vec2(cell);
    vec4 centre = pixel(cell);
    colour = centre;
#if defined(ABERRATION)
    vec2 shift = (at - vec2(8.0, 4.0)) * 0.1 * constants[0].x;
    colour.rb = vec2(bilinear(at + shift).r, bilinear(at - shift).b);
#elif defined(MOTION)
    uint taps = 1u + (word(id) & 3u);
    LOOP for (uint i = 1u; i <= taps; i++) colour += bilinear(at + centred(centre).zw * float(i));
    colour /= float(taps + 1u);
#elif defined(SHARPEN)
    vec4 a = pixel(cell - ivec2(1, 0)), b = pixel(cell + ivec2(1, 0));
    vec4 c = pixel(cell - ivec2(0, 1)), d = pixel(cell + ivec2(0, 1));
    vec4 low = min(min(a, b), min(c, d)), high = max(max(a, b), max(c, d));
    vec4 lobe = -0.15 * sqrt((min(low, 1.0 - high) + 0.02) / (high + 0.02));
    colour = (centre + (a + b + c + d) * lobe) / (1.0 + 4.0 * lobe);
#elif defined(BICUBIC)
    vec2 f = constants[0].xy * 0.5 + centre.xy * 0.5;
    vec2 weights[4] = {f * (f * (1.0 - 0.5 * f) - 0.5), 1.0 + f * f * (1.5 * f - 2.5),
                       f * (0.5 + f * (2.0 - 1.5 * f)), f * f * (0.5 * f - 0.5)};
    colour = vec4(0.0);
    UNROLL for (int i = 0; i < 16; i++)
        colour += pixel(cell + ivec2(i & 3, i >> 2) - 1) * weights[i & 3].x * weights[i >> 2].y;
#elif defined(BOKEH)
    UNROLL for (int i = 1; i <= BOKEH; i++) {
        float radius = sqrt(float(i) / float(BOKEH));
        vec4 tap = bilinear(at + vec2(cos(2.4 * float(i)), sin(2.4 * float(i))) * radius * 2.0 * centre.w);
        colour += vec4(tap.rgb, 1.0) * smoothstep(radius - 0.5, radius + 0.5, tap.w);
    }
    colour /= colour.w + 1.0;
#endif
#ifdef THRESHOLD
    colour.rgb *= max(luma(colour.rgb) - 0.3 * constants[1].x, 0.0);
#endif
}
