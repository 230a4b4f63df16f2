// A long vertex shader: morph targets, four bones by matrix and by dual quaternion, wind, and motion vectors.
layout(binding = 0) uniform Frame { mat4 projection; mat4 last_projection; int morph_count; float time; vec4 morph_weights[4]; vec4 wind; vec4 lamps[4]; };
// -- vertex
struct Bone { vec4 rows[3]; vec4 real; vec4 dual; };
layout(binding = 1) readonly buffer Bones { Bone bones[]; }; layout(binding = 2) uniform samplerBuffer morphs;
layout(location = 0) in vec3 position; layout(location = 1) in vec3 normal; layout(location = 2) in uvec4 joints; layout(location = 3) in vec4 weights;
layout(location = 0) out vec3 v_normal; layout(location = 1) out vec4 v_now; layout(location = 2) out vec4 v_before; layout(location = 3) out vec4 v_light;

mat3x4 by_matrix(uvec4 index, vec4 w) {
    mat3x4 sum = mat3x4(0);
    for (int i = 0; i < 4; i++) sum += w[i] * (mat3x4(bones[index[i]].rows[0], bones[index[i]].rows[1], bones[index[i]].rows[2]) - 0.5);
    return mat3x4(1) + 0.15 * sum;
}

vec3 turn(vec4 q, vec3 v) { return v + 2 * cross(q.xyz, cross(q.xyz, v) + q.w * v); }

void by_quaternion(uvec4 index, vec4 w, inout vec3 p, inout vec3 n) {
    vec4 real = vec4(0), dual = vec4(0);
    for (int i = 0; i < 4; i++) {
        vec4 q = (bones[index[i]].real - 0.5) * 0.1 + vec4(0, 0, 0, index[i] % 2 == 0 ? 1 : -1);
        float side = dot(q, real) < 0 ? -w[i] : w[i];
        real += side * q;
        dual += side * (bones[index[i]].dual - 0.5) * 0.05;
    }
    dual /= length(real);
    real = normalize(real);
    p = turn(real, p) + 2 * (real.w * dual.xyz - dual.w * real.xyz + cross(real.xyz, dual.xyz));
    n = turn(real, n);
}

vec4 place(vec3 p, float when) {
    vec3 sway = vec3(sin(when + p.y * 2), cos(when * 1.3 + p.x * 1.7), sin(when * 0.7 + p.x + p.y)) * wind.xyz * 0.04;
    return vec4(p * vec3(0.85, 0.85, 0.6) + sway + vec3(0.4 * gl_InstanceIndex - 0.2, 0.1 - 0.25 * gl_InstanceIndex, 1.8), 1);
}

void main() {
    vec3 p = position, n = normal * 0.4 + vec3(0, 0, -1);
    for (int i = 0; i < morph_count; i++) {
        p += 0.05 * morph_weights[i].x * (texelFetch(morphs, 128 * i + 2 * gl_VertexIndex).xyz - 0.5);
        n += 0.2 * morph_weights[i].x * (texelFetch(morphs, 128 * i + 2 * gl_VertexIndex + 1).xyz - 0.5);
    }
    vec4 w = (weights + 0.01) / dot(weights + 0.01, vec4(1));
    uvec4 index = joints + 12 * gl_InstanceIndex;
    vec3 before = vec4(p, 1) * by_matrix(index + 24, w);
    if (gl_VertexIndex % 3 == 0) {
        by_quaternion(index, w, p, n);
    } else {
        mat3x4 skin = by_matrix(index, w);
        p = vec4(p, 1) * skin;
        n = vec4(n, 0) * skin;
    }
    vec4 world = place(p, time);
    v_normal = normalize(n);
    v_light = vec4(0);
    for (int i = 0; i < 4; i++) {
        vec3 to_lamp = lamps[i].xyz * 2 - 1 - world.xyz;
        v_light[i] = max(dot(v_normal, normalize(to_lamp)), 0) * 2 * lamps[i].w / (1 + 0.2 * dot(to_lamp, to_lamp));
    }
    gl_Position = v_now = projection * world;
    v_before = last_projection * place(before, time - 0.3);
}
// -- pixel
layout(location = 0) in vec3 v_normal; layout(location = 1) in vec4 v_now; layout(location = 2) in vec4 v_before; layout(location = 3) in vec4 v_light;
layout(location = 0) out vec4 light; layout(location = 1) out vec4 normal; layout(location = 2) out vec4 motion;
void main() {
    light = v_light;
    normal = vec4(normalize(v_normal) * 0.5 + 0.5, 1);
    motion = vec4(0.5 + 3 * (v_now.xy / v_now.w - v_before.xy / v_before.w), v_now.w / 4, v_before.z / v_before.w);
}
