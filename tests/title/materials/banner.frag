// Cloth with an emblem and a sheen, on a mesh that waves.
// pipeline banner: mesh.vert rgba16f WAVING
#include "surface.glsl"

void main() {
    vec2 at = abs(uv - vec2(0.5, 0.55)) * vec2(1, 2.2);
    float diamond = abs(at.x + 0.7 * at.y - 0.22), border = abs(at.x - 0.42);
    vec3 dye = mix(vec3(0.9, 0.6, 0.15), tint.rgb, smoothstep(0.025, 0.05, min(diamond, border + 0.01)));
    vec3 n = facing();
    float grazing = 1.0 - abs(dot(n, view())), wrapped = 0.15 + 0.6 * abs(dot(n, sun));
    vec3 light = skylight(n) + sunlight * wrapped * (0.2 + 0.6 * sunshine());
    finish((dye + 0.15 * grazing * grazing) * light);
}
