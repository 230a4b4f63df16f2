// Works on a height map.
// program normals: NORMALS
// program splat: NORMALS SPLAT TILED
// program erosion: ERODE
// program grass: NORMALS SPLAT GRASS
void shade(uint id, inout vec4 colour, inout uint tag) {
    ivec2 at = coordinates(id) + ivec2(0, 4);
    float height = pixel(at).x;
#ifdef NORMALS
    colour.xyz = normalize(vec3(pixel(at - ivec2(1, 0)).x - pixel(at + ivec2(1, 0)).x,
                                pixel(at - ivec2(0, 1)).x - pixel(at + ivec2(0, 1)).x, 0.5));
#endif
#ifdef SPLAT
    float rock = 1.0 - smoothstep(0.5, 0.8, colour.z), snow = smoothstep(0.6, 0.9, height) * (1.0 - rock);
    colour = constants[0] * rock + constants[1] * snow + constants[2] * (1.0 - rock - snow);
#endif
#ifdef GRASS
    LOOP for (uint blade = 0u; blade < (word(id) & 3u); blade++) {
        uint bits = scramble(word(id) + blade);
        if (unit(bits) < rock + snow) continue;
        colour.w += bilinear(vec2(at) + vec2(unit(bits << 7), unit(bits << 14))).x;
        atomicAdd(counters[bits & 15u], 1u);
    }
#endif
#ifdef ERODE
    LOOP for (; tag < 8u; tag++) {
        ivec2 lowest = at;
        UNROLL for (int i = 0; i < 4; i++) {
            ivec2 next = at + ivec2(i == 0, i == 1) - ivec2(i == 2, i == 3);
            if (pixel(next).x < pixel(lowest).x) lowest = next;
        }
        if (lowest == at) break;
        colour.w += sqrt(pixel(at).x - pixel(lowest).x + 0.01);
        at = lowest;
    }
    colour.xy = vec2(at);
#endif
}
