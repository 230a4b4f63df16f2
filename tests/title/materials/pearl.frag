// A thin film, whose colour depends on the angle.
// pipeline pearl: mesh.vert rgba16f
#include "surface.glsl"

void main() {
    vec3 n = facing();
    float cosine = dot(n, view()), inside = sqrt(1.0 - (1.0 - cosine * cosine) / 1.8);
    float path = 2.7 * inside * (330.0 + 260.0 * texture(noise, uv).r);
    vec3 film = 0.55 + 0.45 * cos(2.0 * PI * path / vec3(650, 540, 450));
    finish(lit(Surface(film * tint.rgb, n, 0.25, 0.55)));
}
