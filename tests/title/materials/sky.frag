// The sun, clouds and far hills, wherever nothing else was drawn.
// pipeline sky: screen.vert rgba16f
#include "frame.glsl"

layout(set = 0, binding = 3) uniform sampler2D noise;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    vec3 ray = normalize(to_ray * vec3(2.0 * uv - 1.0, 1));
    vec3 light = sky_colour(ray) + sunlight * (8.0 * smoothstep(0.9990, 0.9995, dot(ray, sun)));

    vec2 overhead = 0.16 * ray.xz / (abs(ray.y) + 0.12) + 0.01 * sin(time);
    float cloud = texture(noise, overhead).r, sunward = texture(noise, overhead + 0.02 * sun.xz).r;
    vec3 lining = 0.5 * (zenith + horizon) + sunlight * (0.16 + saturate(0.08 + 1.5 * (cloud - sunward)));
    light = mix(light, lining, smoothstep(0.62, 0.85, cloud + cloudiness) * smoothstep(0.02, 0.16, ray.y));

    vec2 compass = normalize(ray.xz);
    for (int range = 0; range < 2; range++) {
        float ridge = (0.2 - 0.09 * range) * (textureLod(noise, 0.3 * compass + 0.4 * range, 0).g - 0.15);
        vec3 slope = mix(sky_colour(vec3(ray.x, 0, ray.z)), 0.6 * zenith, (0.6 + 0.3 * range) * smoothstep(-0.004, 0.05, ray.y));
        light = mix(slope, light, smoothstep(0.0, 0.002, ray.y - ridge));
    }
    colour = vec4(light, 1);
}
