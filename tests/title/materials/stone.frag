// Noise projected along three axes, so that it needs no seams.
// pipeline stone: mesh.vert rgba16f
#include "surface.glsl"

void main() {
    vec3 n = facing(), weights = n * n, at = 0.35 * world;
    vec4 grain = weights.x * texture(noise, at.yz) + weights.y * texture(noise, at.zx) + weights.z * texture(noise, at.xy);
    float damp = smoothstep(-0.3, 0.6, world.y);
    finish(lit(Surface(tint.rgb * (0.65 + 0.35 * grain.a + 0.3 * grain.r) * damp, normalize(n + 0.3 * (grain.rgb - 0.5)), 0.75, 0.0)));
}
