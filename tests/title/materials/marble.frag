// Veins, bent by value noise that is hashed on the spot.
// pipeline marble: mesh.vert rgba16f
#include "surface.glsl"

float hash(ivec3 cell) {
    uint h = uint(cell.x * 7919 + cell.y * 104729 + cell.z * 1299709);
    h = (h ^ h >> 13) * 0x85ebca6bu;
    return float(h >> 16) / 65535.0;
}

float value_noise(vec3 at) {
    ivec3 cell = ivec3(floor(at));
    vec3 f = smoothstep(0.0, 1.0, fract(at));
    vec4 near, far;
    for (int i = 0; i < 4; i++) {
        near[i] = hash(cell + ivec3(i & 1, i >> 1, 0));
        far[i] = hash(cell + ivec3(i & 1, i >> 1, 1));
    }
    vec4 square = mix(near, far, f.z);
    vec2 line = mix(square.xy, square.zw, f.y);
    return mix(line.x, line.y, f.x);
}

void main() {
    float bend = 0.0;
    for (float scale = 2.0; scale < repeats.x; scale *= 2.1) bend += value_noise(local * scale) / scale;
    float vein = abs(sin(3.0 * (local.x + local.y) + 14.0 * bend));
    finish(lit(Surface(mix(tint.rgb, vec3(0.85, 0.83, 0.8), smoothstep(0.0, 0.7, vein)), facing(), 0.22, 0.0)));
}
