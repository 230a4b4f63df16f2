// Relaxes the springs of a cloth.
// program rope: LINKS=2
// program flag: LINKS=4 WIND PINS
// program cape: LINKS=8 COLLIDERS=4 PINS
// program sail: LINKS=4 WIND ITERATIONS=3
shared vec3 points[GROUP];

void shade(uint id, inout vec4 colour, inout uint tag) {
    const ivec2 links[8] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}, {-1, -1}, {1, 1}, {1, -1}, {-1, 1}};
    ivec2 at = coordinates(id);
    vec3 p = pixel(at).xyz;
#ifdef PINS
    if ((word(id) & 7u) == 0u) { colour.xyz = p; tag = 1u; return; }
#endif
#ifdef WIND
    p += constants[0].xyz * dot(constants[0].xyz, direction(pixel(at + 3))) * 0.1;
#endif
#ifdef ITERATIONS
    LOOP for (int pass = 0; pass < ITERATIONS; pass++) {
        barrier();
        points[LOCAL] = p;
        barrier();
#endif
        vec3 push = vec3(0.0);
        UNROLL for (int i = 0; i < LINKS; i++) {
#ifdef ITERATIONS
            vec3 span = points[(LOCAL + uint(links[i].x + 8 * links[i].y)) % GROUP] - p;
#else
            vec3 span = pixel(at + links[i]).xyz - p;
#endif
            push += span * (1.0 - 0.4 * inversesqrt(dot(span, span) + 0.02));
        }
        p += push * 0.2;
#ifdef ITERATIONS
    }
#endif
#ifdef COLLIDERS
    UNROLL for (int i = 1; i <= COLLIDERS; i++) {
        vec3 away = p - constants[i].xyz;
        if (length(away) < 0.35) { p = constants[i].xyz + normalize(away) * 0.35; tag += 2u; }
    }
#endif
    colour.xyz = p;
}
