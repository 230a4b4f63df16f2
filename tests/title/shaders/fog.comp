// Light scattered along a view ray.
// program height:
// program shafts: STEPS=6 SHADOW
// program clouds: STEPS=8 DENSITY EARLY_EXIT
// program sky: STEPS=4 DENSITY SHADOW SUN_STEPS=3
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec3 ray = direction(texel(id)), sun = direction(constants[0]);
    float g = 0.5 * constants[1].w, phase = (1.0 - g * g) * pow(1.0 + g * g - 2.0 * g * dot(ray, sun), -1.5);
    colour.a = 1.0;
#ifdef STEPS
    LOOP for (; tag < STEPS; tag++) {
        vec3 p = ray * (float(tag) + 0.5) * 0.4;
        float density = 0.3 * exp(-p.z), light = phase;
#ifdef DENSITY
        density += bilinear(p.xy + 5.0).x * 0.4;
#endif
#ifdef SHADOW
        light *= smoothstep(0.2, 0.6, texel(id + 31u * tag).w);
#endif
#ifdef SUN_STEPS
        UNROLL for (int i = 1; i <= SUN_STEPS; i++) light *= exp(-0.2 * bilinear(p.xy + sun.xy * float(i) + 5.0).x);
#endif
        colour.rgb += colour.a * light * (1.0 - exp(-density * constants[1].rgb));
        colour.a *= exp(-density);
#ifdef EARLY_EXIT
        if (colour.a < 0.2) break;
#endif
    }
#else
    colour.a = exp(-(1.0 - exp(-ray.z * 2.0)) / ray.z);
    colour.rgb = mix(constants[1].rgb * phase, texel(id + 128u).rgb, colour.a);
#endif
}
