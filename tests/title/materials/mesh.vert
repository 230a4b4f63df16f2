// Places a mesh. WAVING moves it in the wind, SKINNED bends it by bones, and SHADOW sees it from the sun.
#include "object.glsl"

layout(location = 0) in vec3 position;  // rgb32f
layout(location = 1) in vec4 normal;    // rgba16s
layout(location = 2) in vec4 tangent;   // rgba8s
layout(location = 3) in vec2 place;     // rg16

layout(location = 0) out vec2 uv;
#ifndef SHADOW
layout(location = 1) out vec3 world;
layout(location = 2) out vec3 world_normal;
layout(location = 3) out vec3 world_tangent;
layout(location = 4) out vec3 local;
#endif

#ifdef SKINNED
// A bone turns about its joint and then moves, as a dual quaternion.
struct Bone { vec4 real, dual; };
layout(set = 0, binding = 5) readonly buffer Bones { Bone bones[]; };

vec3 rotate(vec4 q, vec3 v) { return v + 2.0 * cross(q.xyz, cross(q.xyz, v) + q.w * v); }

void skin(inout vec3 p, inout vec3 n, inout vec3 t) {
    // The weights are a cubic B-spline along the mesh.
    float along = place.y * (bones.length() - 3.001), f = fract(along), g = 1.0 - f;
    vec4 weights = vec4(g * g * g, 4.0 - 3.0 * f * f * (2.0 - f), 4.0 - 3.0 * g * g * (2.0 - g), f * f * f) / 6.0;
    vec4 real = vec4(0), dual = vec4(0);
    for (int i = 0; i < 4; i++) {
        Bone bone = bones[int(along) + i];
        float weight = dot(bone.real, real) < 0.0 ? -weights[i] : weights[i];
        real += weight * bone.real;
        dual += weight * bone.dual;
    }
    dual /= length(real);
    real = normalize(real);
    p = rotate(real, p) + 2.0 * (real.w * dual.xyz - dual.w * real.xyz + cross(real.xyz, dual.xyz));
    n = rotate(real, n);
    t = rotate(real, t);
}
#endif

#ifdef WAVING
float wind(vec2 at) {
    float phase = time + gl_InstanceIndex;
    return (1.0 - at.y) * (0.16 * sin(7.0 * at.x + 3.0 * at.y + phase) + 0.2 * sin(5.0 * at.y - 2.0 * phase));
}

void wave(inout vec3 p, inout vec3 n) {
    float here = wind(place);
    p.z += here;
    n.xy -= n.z * vec2(wind(place + vec2(0.02, 0)) - here, wind(place + vec2(0, 0.02)) - here) * vec2(45, 18);
}
#endif

void main() {
    vec3 p = position, n = normal.xyz, t = tangent.xyz;
#ifdef SKINNED
    skin(p, n, t);
#endif
#ifdef WAVING
    wave(p, n);
#endif
    float turn = spacing * gl_InstanceIndex, c = cos(turn), s = sin(turn);
    mat3 ring = mat3(c, 0, -s, 0, 1, 0, s, 0, c);
    vec3 at = ring * (model * vec4(p, 1)).xyz;
    uv = place * repeats;
#ifdef SHADOW
    gl_Position = to_shadow * vec4(at, 1);
#else
    gl_Position = to_clip * vec4(at, 1);
    world = at;
    world_normal = ring * (mat3(model) * n);
    world_tangent = ring * (mat3(model) * t);
    local = position;
#endif
}
