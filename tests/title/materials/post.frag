// Smooths edges, sharpens, adds the bloom, maps the tones and grades the colours.
// pipeline post: screen.vert rgba8
#include "frame.glsl"

layout(set = 1, binding = 0) uniform sampler2D scene;
layout(set = 1, binding = 1) uniform sampler2D bloom;
layout(set = 1, binding = 2) uniform sampler3D grade;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

// Squeezes light into 0 to 1 before it is averaged, so that a highlight does not swamp its neighbours.
vec3 fetch(vec2 at) {
    vec3 light = textureLod(scene, at, 0).rgb * exposure;
    return light / (1.0 + max(light.r, max(light.g, light.b)));
}

float luma(vec3 c) { return dot(c, vec3(0.3, 0.59, 0.11)); }

void main() {
    vec2 texel = 1.0 / textureSize(scene, 0);
    vec3 inner = vec3(0), outer = vec3(0);
    vec2 slope = vec2(0);
    for (int i = 0; i < 4; i++) {
        vec2 corner = vec2(i & 1, i >> 1) - 0.5;
        vec3 tap = fetch(uv + corner * texel);
        inner += tap / 4.0;
        slope += corner * luma(tap);
        outer += fetch(uv + 3.0 * corner * texel) / 4.0;
    }
    vec2 along = vec2(-slope.y, slope.x) / (length(slope) + 0.02) * texel;
    vec3 edge = 0.5 * (fetch(uv + along) + fetch(uv - along));
    vec3 c = mix(inner + 0.15 * (inner - outer), edge, 0.5 * smoothstep(0.02, 0.15, length(slope)));
    c = clamp(c, 0.0, 0.97);
    c /= 1.0 - max(c.r, max(c.g, c.b));

    vec2 spread = 0.9 / textureSize(bloom, 0);
    for (int i = 0; i < 4; i++) c += 0.13 * exposure * textureLod(bloom, uv + (vec2(i & 1, i >> 1) * 2.0 - 1.0) * spread, 0).rgb;
    c *= 1.0 - 0.7 * dot(uv - 0.5, uv - 0.5);
    // A filmic curve, with a toe and a shoulder, and then the display's gamma.
    c = 1.0 - exp2(-1.9 * c * (c + 0.03) / (c + 0.12));
    c = pow(c + 0.0005, vec3(1.0 / 2.2));
    float side = textureSize(grade, 0).x;
    colour = vec4(textureLod(grade, (c * (side - 1.0) + 0.5) / side, 0).rgb, 1);
}
