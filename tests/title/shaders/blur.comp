// Image blurs.
// program row: RADIUS=2 ROWS=0
// program box: RADIUS=1 ROWS=1 BOX TILED
// program bilateral: RADIUS=1 ROWS=1 EDGES TILED
// program denoise: RADIUS=3 ROWS=3 EDGES NORMALS
void shade(uint id, inout vec4 colour, inout uint tag) {
    ivec2 at = coordinates(id);
    vec4 centre = pixel(at);
    float total = 0.0;
    UNROLL for (int y = -ROWS; y <= ROWS; y++) {
        UNROLL for (int x = -RADIUS; x <= RADIUS; x++) {
            vec4 tap = pixel(at + ivec2(x, y));
#ifdef BOX
            float weight = 1.0;
#else
            float weight = exp2(-float(x * x + y * y) * (0.1 + 0.3 * constants[0].x));
#endif
#ifdef EDGES
            weight *= 1.0 / (1.0 + 8.0 * abs(tap.w - centre.w));
#endif
#ifdef NORMALS
            weight *= saturate(dot(direction(tap), direction(centre)));
#endif
            colour += tap * weight;
            total += weight;
        }
    }
    colour /= total;
}
