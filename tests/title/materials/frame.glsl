// What every draw of a frame shares. host/title/src/picture/plaza.rs fills it.
layout(set = 0, binding = 0) uniform Frame {
    mat4 to_clip;
    mat4 to_shadow;
    mat3 to_ray;
    vec3 eye;
    float time;
    vec3 sun;
    int lamp_count;
    vec3 sunlight;
    float exposure;
    vec3 zenith;
    float cloudiness;
    vec3 horizon;
    float haze;
    vec4 lamplight;
    vec4 lamps[6];
};

const float PI = 3.14159265;

float saturate(float x) { return clamp(x, 0.0, 1.0); }

vec3 sky_colour(vec3 ray) {
    float glow = saturate(0.5 + 0.5 * dot(ray, sun));
    vec3 low = horizon + sunlight * 0.1 * glow * glow * glow;
    return mix(zenith, low, exp2(-11.0 * max(ray.y, 0.0)));
}
