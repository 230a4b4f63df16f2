// Colour and normal maps. PARALLAX also steps through the height map.
// pipeline paving: mesh.vert rgba16f
// pipeline bricks: mesh.vert rgba16f PARALLAX
#include "surface.glsl"

layout(set = 1, binding = 1) uniform sampler2D albedo;
// The normal's x and y, the height and the roughness.
layout(set = 1, binding = 2) uniform sampler2D relief;

void main() {
    mat3 space = tangent_space();
    vec2 at = uv;
#ifdef PARALLAX
    vec3 ray = view() * space;
    vec2 stride = ray.xy / (abs(ray.z) + 0.5) * 0.004, across = dFdx(uv), down = dFdy(uv);
    for (float level = 1.0; level > 0.0; level -= 0.125) {
        float gap = level - textureGrad(relief, at, across, down).b;
        if (gap <= 0.0) break;
        at -= stride * min(8.0 * gap, 1.0);
    }
#endif
    vec4 bumps = texture(relief, at);
    vec3 normal = normalize(space * vec3(2.0 * bumps.xy - 1.0, 1));
    finish(lit(Surface(texture(albedo, at).rgb * tint.rgb, normal, bumps.a, 0.0)));
}
