// Bands of light and an outline, with none of the shared lighting but the shadow.
// pipeline toon: mesh.vert rgba16f
#include "surface.glsl"

void main() {
    vec3 n = facing();
    float light = dot(n, sun) * sunshine(), rim = dot(n, view());
    float bands = 0.5 * smoothstep(0.05, 0.12, light) + 0.4 * smoothstep(0.55, 0.62, light);
    vec3 paint = mix(tint.rgb, vec3(0.85), smoothstep(-0.15, 0.15, sin(2.0 * PI * (uv.x + uv.y))));
    finish(paint * (skylight(vec3(0, 0.5, 0)) * 1.3 + 0.7 * bands * sunlight) * smoothstep(0.12, 0.3, rim));
}
