// A forward pass: normal mapping, a sun with filtered shadows, a list of point and spot lights, a probe and fog.
layout(set = 0, binding = 0) uniform Frame { mat4 projection; mat4 to_shadow; vec3 sun; int light_count; vec4 sun_color; vec4 fog; vec4 harmonics[9]; };
layout(set = 1, binding = 0) uniform Object { mat4 model; vec4 base_color; vec4 emissive; vec4 coat; };
// -- vertex
layout(location = 0) in vec3 position; layout(location = 1) in vec2 uv; layout(location = 2) in vec3 normal; layout(location = 3) in vec4 tangent;
layout(location = 0) out vec3 v_place; layout(location = 1) out vec2 v_uv; layout(location = 2) out vec3 v_normal;
layout(location = 3) out vec4 v_tangent; layout(location = 4) out vec4 v_shadow;
void main() {
    vec4 place = model * vec4(position, 1);
    gl_Position = projection * place;
    v_place = place.xyz;
    v_uv = uv;
    v_normal = mat3(model) * normalize(normal * 0.3 + vec3(0, 0, -1));
    v_tangent = vec4(mat3(model) * normalize(tangent.xyz * 0.3 + vec3(1, 0, 0)), 1 + 0.1 * tangent.w);
    v_shadow = to_shadow * place;
}
// -- pixel
struct Light { vec4 place; vec4 color; vec4 cone; };
layout(set = 0, binding = 1) readonly buffer Lights { Light lights[]; };
layout(set = 0, binding = 2) uniform sampler2DShadow shadow_map; layout(set = 0, binding = 3) uniform samplerCube probe;
layout(set = 0, binding = 4) uniform sampler2D split_sum; layout(set = 1, binding = 1) uniform sampler2D albedo_map;
layout(set = 1, binding = 2) uniform sampler2D normal_map; layout(set = 1, binding = 3) uniform sampler2D surface_map;
layout(location = 0) in vec3 v_place; layout(location = 1) in vec2 v_uv; layout(location = 2) in vec3 v_normal;
layout(location = 3) in vec4 v_tangent; layout(location = 4) in vec4 v_shadow; layout(location = 0) out vec4 color;

struct Surface { vec3 diffuse; vec3 f0; vec3 n; vec3 v; float roughness; };

float lobe(float roughness, float nh, float nv, float nl) {
    float a2 = pow(roughness, 4), d = nh * nh * (a2 - 1) + 1;
    float visibility = 0.5 / (nl * sqrt(nv * nv * (1 - a2) + a2) + nv * sqrt(nl * nl * (1 - a2) + a2) + 1e-3);
    return a2 / (3.14159 * d * d) * visibility;
}

vec3 shade(Surface s, vec3 l) {
    vec3 h = normalize(l + s.v);
    float nl = clamp(dot(s.n, l), 0, 1), nv = clamp(dot(s.n, s.v), 0.05, 1), nh = clamp(dot(s.n, h), 0, 1);
    float grazing = pow(1.001 - clamp(dot(s.v, h), 0, 1), 5);
    vec3 fresnel = mix(s.f0, vec3(1), grazing);
    float varnish = coat.x * mix(0.04, 1, grazing) * lobe(0.5 + 0.2 * coat.y, nh, nv, nl);
    return (s.diffuse / 3.14159 * (1 - fresnel) + fresnel * lobe(s.roughness, nh, nv, nl) + varnish) * nl;
}

vec3 ambient(vec3 n) {
    return (harmonics[0] + 0.3 * (harmonics[1] * n.y + harmonics[2] * n.z + harmonics[3] * n.x) + 0.2 * (harmonics[4] * n.x * n.y
            + harmonics[5] * n.y * n.z + harmonics[6] * (3 * n.z * n.z - 1) + harmonics[7] * n.x * n.z + harmonics[8] * (n.x * n.x - n.y * n.y))).rgb;
}

void main() {
    vec4 albedo = texture(albedo_map, v_uv * 1.5) * (0.5 + 0.5 * base_color), surface = texture(surface_map, v_uv);
    vec2 bump = (texture(normal_map, v_uv).xy - 0.5) * 0.8;
    vec3 n = normalize(v_normal), t = normalize(v_tangent.xyz - n * dot(n, v_tangent.xyz));
    n = normalize(mat3(t, cross(n, t) * v_tangent.w, n) * vec3(bump, sqrt(1 - dot(bump, bump))));
    Surface s = Surface(albedo.rgb * (1 - 0.8 * surface.b), mix(vec3(0.04), albedo.rgb, surface.b), n, normalize(-v_place), 0.5 + 0.5 * surface.g);

    vec3 at = v_shadow.xyz / v_shadow.w;
    float lit = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) lit += textureLod(shadow_map, at + vec3(x, y, 0) / 16, 0) * (2 - abs(x)) * (2 - abs(y)) / 16;
    vec3 sum = shade(s, normalize(sun)) * (1 + 2 * sun_color.rgb) * lit;

    for (int i = 0; i < light_count; i++) {
        vec3 to_light = lights[i].place.xyz * vec3(2, 2, 0.6) + vec3(-1, -1, 1.1) - v_place;
        float range = 1.2 + lights[i].place.w, squared = dot(to_light, to_light);
        if (squared >= range * range) continue;
        vec3 l = to_light * inversesqrt(squared);
        float window = 1 - pow(squared / (range * range), 2), power = window * window / (squared + 0.3);
        if (lights[i].cone.w > 0.5) power *= smoothstep(0.3, 0.8, dot(l, normalize(lights[i].cone.xyz - vec3(0.5, 0.5, 2))));
        sum += shade(s, l) * lights[i].color.rgb * power * 2;
    }

    vec2 scale = texture(split_sum, vec2(dot(n, s.v), s.roughness)).xy;
    sum += (s.diffuse * ambient(n) * 0.4 + textureLod(probe, reflect(-s.v, n), 1 + coat.z).rgb * (s.f0 * scale.x + 0.2 * scale.y)) * surface.r;
    sum += emissive.rgb * smoothstep(0.7, 1, albedo.a);
    color = vec4(mix(fog.rgb, sum, exp2(-0.1 * fog.a * length(v_place))), lit);
}
