// Spreads what is brighter than white over a disc, into a small target.
// pipeline bloom: screen.vert rgba16f

layout(set = 0, binding = 0) uniform sampler2D scene;
layout(push_constant) uniform Push {
    vec2 radius;
    float threshold;
    int taps;
};
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    const mat2 GOLDEN_TURN = mat2(-0.737369, 0.675490, -0.675490, -0.737369);
    vec2 way = vec2(1, 0);
    vec4 sum = vec4(0);
    for (int i = 0; i < taps; i++, way = GOLDEN_TURN * way) {
        float away = (i + 0.5) / taps;
        vec3 bright = clamp(textureLod(scene, uv + way * away * radius, 0).rgb - threshold, 0.0, 4.0);
        sum += vec4(bright, 1) * (1.0 - away);
    }
    colour = sum / sum.a;
}
