// One triangle over the screen: temporal blending with a clamped history, depth of field, bloom, tone mapping and grading.
// -- vertex
layout(location = 0) out vec2 uv;
void main() { uv = vec2(gl_VertexIndex & 2, gl_VertexIndex << 1 & 2); gl_Position = vec4(uv * 2 - 1, 0, 1); }
// -- pixel
layout(binding = 0) uniform sampler2D scene; layout(binding = 1) uniform sampler2D history; layout(binding = 2) uniform sampler2D depths;
layout(binding = 3) uniform sampler2D motion; layout(binding = 4) uniform sampler2D bloom; layout(binding = 5) uniform sampler3D grade;
layout(push_constant) uniform Push { vec2 texel; int taps; float focus; vec4 knobs; };
layout(location = 0) in vec2 uv; layout(location = 0) out vec4 color; layout(location = 1) out vec4 next_history;

vec3 to_ycocg(vec3 c) { return vec3(dot(c, vec3(0.25, 0.5, 0.25)), dot(c, vec3(0.5, 0, -0.5)), dot(c, vec3(-0.25, 0.5, -0.25))); }
vec3 from_ycocg(vec3 c) { return vec3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z); }

vec3 cubic_history(vec2 at) {
    vec2 centre = floor(at / texel - 0.5) + 0.5, f = at / texel - centre;
    vec2 w0 = f * (f * (1 - 0.5 * f) - 0.5), w1 = 1 + f * f * (1.5 * f - 2.5), w2 = f * (0.5 + f * (2 - 1.5 * f)), w3 = f * f * (0.5 * f - 0.5);
    vec2 w12 = w1 + w2, p0 = (centre - 1) * texel, p12 = (centre + w2 / w12) * texel, p3 = (centre + 2) * texel;
    vec4 sum = vec4(textureLod(history, p12, 0).rgb, 1) * w12.x * w12.y;
    sum += vec4(textureLod(history, vec2(p12.x, p0.y), 0).rgb, 1) * w12.x * w0.y + vec4(textureLod(history, vec2(p12.x, p3.y), 0).rgb, 1) * w12.x * w3.y;
    sum += vec4(textureLod(history, vec2(p0.x, p12.y), 0).rgb, 1) * w0.x * w12.y + vec4(textureLod(history, vec2(p3.x, p12.y), 0).rgb, 1) * w3.x * w12.y;
    return sum.rgb / sum.a;
}

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy), last = textureSize(scene, 0) - 1, nearest = pixel;
    vec3 mean = vec3(0), squares = vec3(0);
    float least = 2;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) {
            ivec2 at = clamp(pixel + ivec2(x, y), ivec2(0), last);
            vec3 c = to_ycocg(texelFetch(scene, at, 0).rgb);
            mean += c / 9;
            squares += c * c / 9;
            float depth = texelFetch(depths, at, 0).r;
            if (depth < least) { least = depth; nearest = at; }
        }
    vec3 spread = sqrt(max(squares - mean * mean, 0) + 0.001);
    vec3 old = clamp(to_ycocg(cubic_history(uv + (texelFetch(motion, nearest, 0).xy - 0.5) * 3 * texel)), mean - spread, mean + spread);
    vec3 c = mix(from_ycocg(old), texelFetch(scene, pixel, 0).rgb, 0.2 + 0.3 * knobs.x);
    next_history = vec4(c, least);

    float blur = abs(texture(depths, uv).r - focus) * 4;
    if (blur > 0.8) {
        vec4 sum = vec4(c, 1);
        for (int i = 0; i < taps; i++) {
            vec3 tap = textureLod(scene, uv + vec2(cos(i * 2.4 - 9), sin(i * 2.4 - 9)) * sqrt((i + 0.5) / taps) * blur * texel, 0).rgb;
            sum += vec4(tap, 1) / (1 + max(tap.r, max(tap.g, tap.b)));
        }
        c = mix(c, sum.rgb / sum.a, smoothstep(0.8, 2, blur));
    }
    for (int level = 0; level < 4; level++) c += textureLod(bloom, uv, level).rgb * 0.1 * knobs.y;
    c = max(c, 0) * exp2(knobs.z - 2) * (1 - 0.8 * dot(uv - 0.5, uv - 0.5));
    c = clamp(c * (2.51 * c + 0.03) / (c * (2.43 * c + 0.59) + 0.14), 0, 1);
    c = mix(c, texture(grade, c * (2.0 / 3) + 1.0 / 6).rgb, 0.3);
    uint hash = uint(pixel.x) * 1664525u + uint(pixel.y) * 22695477u;
    hash = (hash ^ hash >> 15) * 2246822519u;
    c = mix(c * 12.92, 1.055 * pow(c + 1e-6, vec3(1 / 2.4)) - 0.055, greaterThan(c, vec3(0.0031308)));
    color = vec4(c + float(hash >> 24) / 255 * 0.06 - 0.03, blur / 4);
}
