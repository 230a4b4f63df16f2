// The inputs and the lighting that the materials share.
#include "object.glsl"

layout(set = 0, binding = 1) uniform sampler2DShadow shadows;
layout(set = 0, binding = 2) uniform samplerCube surroundings;
layout(set = 0, binding = 3) uniform sampler2D noise;

layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 world;
layout(location = 2) in vec3 world_normal;
layout(location = 3) in vec3 world_tangent;
layout(location = 4) in vec3 local;
layout(location = 0) out vec4 colour;

struct Surface {
    vec3 albedo, normal;
    float roughness, metal;
};

vec3 view() { return normalize(eye - world); }

// Every mesh has two sides.
vec3 facing() { return normalize(gl_FrontFacing ? world_normal : -world_normal); }

mat3 tangent_space() {
    vec3 t = normalize(world_tangent);
    return mat3(t, cross(normalize(world_normal), t), facing());
}

float sunshine() {
    float texel = 1.0 / textureSize(shadows, 0).x;
    vec3 at = (to_shadow * vec4(world + facing() * 70.0 * texel, 1)).xyz;
    at = vec3(0.5 + 0.5 * at.xy, min(at.z - 0.5 * texel, 0.999));
    float lit = 0.0;
    for (int i = 0; i < 4; i++) lit += textureLod(shadows, at + vec3(vec2(i & 1, i >> 1) - 0.5, 0) * 1.5 * texel, 0);
    return lit / 4.0;
}

vec3 fresnel(vec3 head_on, float cosine) {
    float x = 1.0 - saturate(cosine), x2 = x * x;
    return mix(head_on, vec3(1), x2 * x2 * x);
}

// GGX, with Kelemen's visibility.
float highlight(vec3 n, vec3 l, float roughness) {
    vec3 h = normalize(l + view());
    float a = roughness * roughness, nh = saturate(dot(n, h)), lh = dot(l, h);
    float d = a / (nh * nh * (a * a - 1.0) + 1.0);
    return d * d / (4.0 * max(lh * lh, 0.1));
}

vec3 direct(Surface s, vec3 l) {
    vec3 gloss = mix(vec3(0.04), s.albedo, s.metal) * highlight(s.normal, l, s.roughness);
    return (s.albedo * (1.0 - s.metal) + gloss) * saturate(dot(s.normal, l));
}

vec3 skylight(vec3 n) {
    vec3 bounce = 0.3 * horizon + 0.06 * sunlight;
    return mix(bounce, 0.9 * zenith + 0.25 * horizon, 0.5 + 0.5 * n.y);
}

// The cube holds the colonnade and the floor, and in alpha how much sky shows between them.
vec3 mirror(vec3 n, float roughness) {
    vec3 ray = reflect(-view(), n);
    vec4 near = textureLod(surroundings, ray, roughness * (textureQueryLevels(surroundings) - 1));
    return near.a * sky_colour(ray) + near.rgb * (0.25 * sunlight + horizon);
}

vec3 lit(Surface s) {
    vec3 sum = direct(s, sun) * sunlight * sunshine();
    for (int i = 0; i < lamp_count; i++) {
        vec3 to_lamp = lamps[i].xyz - world;
        float squared = dot(to_lamp, to_lamp), reach = 1.0 - squared / (lamps[i].w * lamps[i].w);
        if (reach > 0.0) sum += direct(s, normalize(to_lamp)) * lamplight.rgb * reach / (squared + 0.5);
    }
    vec3 shine = fresnel(mix(vec3(0.04), s.albedo, s.metal), dot(s.normal, view())) * (1.0 - 0.7 * s.roughness);
    return sum + s.albedo * (1.0 - s.metal) * skylight(s.normal) + shine * mirror(s.normal, s.roughness);
}

void finish(vec3 light) {
    vec3 ray = world - eye;
    float fog = haze * dot(ray, ray);
    colour = vec4(mix(sky_colour(normalize(ray)), min(light, 40.0), exp2(-fog)), 1);
}
