// Steers birds by their neighbours.
// program follow: OTHERS=4
// program avoid: OTHERS=12 AVOID
// program school: OTHERS=8 AVOID ALIGN SHARED
// program hunt: OTHERS=10 ALIGN PREY
shared vec4 birds[GROUP];

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 own = texel(id);
    float nearest = 9.0;
#ifdef SHARED
    birds[LOCAL] = own;
    barrier();
#endif
    LOOP for (uint i = 1u; i <= OTHERS; i++) {
#ifdef SHARED
        vec4 other = birds[(LOCAL + i) % GROUP];
#else
        vec4 other = texel(word(id) + i);
#endif
        vec3 offset = other.xyz - own.xyz;
        float gap = dot(offset, offset);
        if (gap > 0.5) continue;
        colour.xyz += offset;
        tag++;
#ifdef AVOID
        if (gap < 0.15) colour.xyz -= offset / (gap + 0.05);
#endif
#ifdef ALIGN
        colour.w += cos((other.w - own.w) * PI);
#endif
#ifdef PREY
        if (gap < nearest) { nearest = gap; tag = (tag & 255u) | i << 8; }
#endif
    }
    colour /= float((tag & 255u) + 1u);
}
