// Scales that let light through, on a skinned mesh.
// pipeline serpent: mesh.vert rgba16f SKINNED
#include "surface.glsl"

void main() {
    vec2 waves = sin(2.0 * PI * vec2(uv.x + uv.y, uv.x - uv.y));
    vec3 n = normalize(tangent_space() * vec3(0.22 * waves, 1));
    vec3 skin = tint.rgb * (0.8 + 0.2 * waves.x * waves.y);
    float through = pow(saturate(dot(view(), -normalize(sun + 0.6 * n))) * 0.9 + 0.1, 2.0);
    finish(lit(Surface(skin, n, 0.3, 0.0)) + skin * sunlight * (0.06 + 0.4 * through));
}
