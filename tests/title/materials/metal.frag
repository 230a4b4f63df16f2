// Polished metal. BRUSHED stretches its highlight along the tangent.
// pipeline chrome: mesh.vert rgba16f
// pipeline gold: mesh.vert rgba16f BRUSHED
#include "surface.glsl"

void main() {
#ifdef BRUSHED
    mat3 space = tangent_space();
    vec3 h = normalize(sun + view()) * space;
    vec2 slope = h.xy / vec2(0.55, 0.12) / max(h.z, 0.05);
    float scratch = texture(noise, uv * vec2(1, 12)).a, ward = exp(-dot(slope, slope)) * saturate(dot(space[2], sun));
    vec3 base = lit(Surface(tint.rgb, space[2], 0.2 + 0.2 * scratch, 1.0));
    finish(base + tint.rgb * (sunlight * ward * sunshine() + 0.4 * skylight(space[2])));
#else
    finish(lit(Surface(tint.rgb, facing(), 0.14, 1.0)));
#endif
}
