// Projects decals on to a surface. The list is spelled out, since the compiler does not unroll nested loops.
// program puddle: DECALS=ONE(0)
// program bullet-holes: DECALS=FOUR(0) PARALLAX
// program graffiti: DECALS=FOUR(0) BLEND_MODES
// program battlefield: DECALS=SIXTEEN(0)SIXTEEN(16) PARALLAX BLEND_MODES
void apply(uint i, uint id, inout vec4 colour, inout uint tag) {
    vec3 local = (texel(id).xyz - constants[2u * i].xyz) * (1.0 + constants[2u * i].w);
    float fade = 1.0 - dot(local, local);
    if (fade <= 0.0) return;
    uint rgba = word(id + 80u * i);
#ifdef PARALLAX
    LOOP for (uint step = 1u; step < 6u && rgba < 0xa0000000u; step++) rgba = word(id + 80u * i + step);
#endif
    vec4 paint = unpackUnorm4x8(rgba) * constants[2u * i + 1u];
#ifdef BLEND_MODES
    if (constants[2u * i + 1u].a < 0.3) colour *= exp2(-paint * fade);
    else if ((rgba & 1u) != 0u) colour += paint * fade * fade;
    else
#endif
    colour = mix(colour, paint, fade);
    tag += 1u << i;
}

#define ONE(i) apply(i, id, colour, tag);
#define FOUR(i) ONE(i) ONE(i + 1) ONE(i + 2) ONE(i + 3)
#define SIXTEEN(i) FOUR(i) FOUR(i + 4) FOUR(i + 8) FOUR(i + 12)

void shade(uint id, inout vec4 colour, inout uint tag) {
    colour = texel(id + 200u);
    DECALS
}
