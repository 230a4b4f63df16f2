// Glowing cracks between Voronoi cells.
// pipeline lava: mesh.vert rgba16f
#include "surface.glsl"

void main() {
    vec2 nearest = vec2(8);
    for (int i = 0; i < 9; i++) {
        ivec2 cell = ivec2(floor(uv)) + ivec2(i % 3, i / 3) - 1;
        uint h = uint((cell.x & 15) * 3571 + cell.y * 28657 + 11) * 0x9e3779b1u;
        h = (h ^ h >> 15) * 0x85ebca77u;
        float away = distance(uv, cell + 0.2 + 0.6 * unpackUnorm2x16(h));
        nearest = vec2(min(nearest.x, away), min(nearest.y, max(nearest.x, away)));
    }
    vec4 crust = texture(noise, uv / 8.0);
    float heat = (1.0 - smoothstep(0.0, 0.22, nearest.y - nearest.x)) * (0.4 + crust.r + 0.1 * sin(time));
    vec3 rock = lit(Surface(vec3(0.05), normalize(facing() + crust.gba - 0.5), 0.6, 0.0));
    finish(rock + tint.rgb * heat * heat * mix(vec3(1), vec3(1, 2, 2), heat));
}
