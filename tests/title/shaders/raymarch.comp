// Marches rays through a distance field.
// program ball:
// program blend: BLEND
// program shadowed: BOX SHADOW
// program sculpture: BLEND BOX RING SHADOW OCCLUSION NORMAL
float field(vec3 p) {
    float d = length(p - constants[0].xyz * 0.3) - 0.6;
#ifdef BOX
    vec3 q = abs(p - vec3(0.5, -0.4, 0.0)) - constants[1].xyz * 0.4;
    d = min(d, length(max(q, 0.01)) - 0.1);
#endif
#ifdef RING
    d = min(d, length(vec2(length(p.xz) - 0.9, p.y)) - 0.15);
#endif
#ifdef BLEND
    float ground = p.y + 0.7, h = saturate(0.5 + (ground - d));
    d = mix(ground, d, h) - 0.5 * h * (1.0 - h);
#endif
    return d;
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec3 ray = normalize(vec3(centred(texel(id)).xy * 0.5, 1.0)), p = vec3(0.0, 0.0, -2.0);
    LOOP for (; tag < 10u; tag++) {
        float d = field(p);
        if (d < 0.05) break;
        if (p.z > 1.0) { colour = constants[2] * ray.y; return; }
        p += ray * d;
    }
    colour = vec4(p, 1.0);
#ifdef NORMAL
    const vec2 e = vec2(0.2, 0.0);
    colour.xyz = vec3(field(p + e.xyy), field(p + e.yxy), field(p + e.yyx)) - field(p);
#endif
#ifdef SHADOW
    LOOP for (float t = 0.25; t < 1.1; t += 0.25) colour.w = min(colour.w, field(p + vec3(0.6, 0.8, 0.0) * t) / t);
#endif
#ifdef OCCLUSION
    UNROLL for (int i = 1; i <= 5; i++) colour.w -= (0.1 * float(i) - field(p - ray * 0.1 * float(i))) / float(1 << i);
#endif
}
