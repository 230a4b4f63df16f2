// Growth rings that fade where a pixel covers several.
// pipeline wood: mesh.vert rgba16f
#include "surface.glsl"

void main() {
    vec4 fibre = texture(noise, local.xy * vec2(1.3, 0.12) + 0.4 * local.z);
    float age = 7.0 * length(local.xz + 0.35 * local.y + vec2(0.6, 0.2)) + 1.5 * fibre.r;
    float ring = mix(0.5 + 0.5 * sin(2.0 * PI * age), 0.5, saturate(1.5 * fwidth(age)));
    finish(lit(Surface(tint.rgb * mix(vec3(0.4, 0.3, 0.25), vec3(1), ring) * (0.6 + 0.8 * fibre.a), facing(), 0.35, 0.0)));
}
