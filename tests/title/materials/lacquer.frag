// Flakes of metal under a clear coat.
// pipeline lacquer: mesh.vert rgba16f
#include "surface.glsl"

void main() {
    vec3 n = facing(), flake = normalize(n + 0.35 * (texture(noise, uv, -0.5).gba - 0.5));
    vec3 paint = lit(Surface(mix(0.25 * tint.rgb, tint.rgb, saturate(dot(n, view()))), flake, 0.45, 0.5));
    vec3 coat = fresnel(vec3(0.06), dot(n, view()));
    vec3 glint = sunlight * sunshine() * highlight(n, sun, 0.16) * saturate(dot(n, sun));
    finish(mix(paint, mirror(n, 0.05) + glint, coat));
}
