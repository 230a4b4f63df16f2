// Copper with holes, which are discarded.
// pipeline lattice: mesh.vert rgba16f
#include "surface.glsl"

#include "holes.glsl"

void main() {
    float patina = smoothstep(0.5, 0.7, texture(noise, uv / repeats * 2.0).g);
    if (is_hole(uv)) discard;
    finish(lit(Surface(mix(tint.rgb, vec3(0.15, 0.5, 0.4), patina), facing(), 0.4 + 0.3 * patina, 0.7 - 0.7 * patina)));
}
