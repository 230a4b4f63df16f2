// What every shader of the title shares: its resources, a few helpers, and a `main` that stores what `shade` gives.
// generate.py puts this in front of each .comp file, after the definitions on one of the file's `// program` lines.
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require

#ifdef TILED
layout(local_size_x = 8, local_size_y = GROUP / 8) in;
#else
layout(local_size_x = GROUP) in;
#endif

// Texels and constants lie in [0, 1), and words are any bits.
layout(set = 0, binding = 0, std430) readonly buffer Texels { vec4 texels[512]; };
layout(set = 0, binding = 1, std430) readonly buffer Words { uint words[512]; };
layout(set = 0, binding = 2, std140) uniform Frame { vec4 constants[128]; };
// Colours are checked within a tolerance, the rest exactly. Counters start at zero.
layout(set = 0, binding = 3, std430) buffer Output { vec4 colours[128]; uint tags[128]; uint counters[64]; };
layout(push_constant) uniform Draw { uint tick; };

#define UNROLL [[unroll]]
#define LOOP [[dont_unroll]]
#define LOCAL gl_LocalInvocationIndex

const float PI = 3.14159265;

vec4 texel(uint at) { return texels[at & 511u]; }
uint word(uint at) { return words[at & 511u]; }
vec4 centred(vec4 v) { return v * 2.0 - 1.0; }
float saturate(float x) { return clamp(x, 0.0, 1.0); }
float luma(vec3 c) { return dot(c, vec3(0.2126, 0.7152, 0.0722)); }
vec3 direction(vec4 v) { return normalize(vec3(centred(v).xy, v.z + 0.25)); }
vec3 rotate(vec4 q, vec3 v) { return v + 2.0 * cross(q.xyz, cross(q.xyz, v) + q.w * v); }

// The texels, seen as an image of 16 by 32.
ivec2 coordinates(uint id) { return ivec2(id & 15u, id >> 4); }
vec4 pixel(ivec2 at) { at = clamp(at, ivec2(0), ivec2(15, 31)); return texels[at.y * 16 + at.x]; }

vec4 bilinear(vec2 at) {
    ivec2 cell = ivec2(floor(at));
    vec2 f = at - vec2(cell);
    return mix(mix(pixel(cell), pixel(cell + ivec2(1, 0)), f.x),
               mix(pixel(cell + ivec2(0, 1)), pixel(cell + ivec2(1, 1)), f.x), f.y);
}

uint scramble(uint x) {
    x = (x ^ (x >> 15)) * 0x2c9277b5u;
    return x ^ (x >> 13);
}

float unit(uint bits) { return float(bits >> 8) * (1.0 / 16777216.0); }

void shade(uint id, inout vec4 colour, inout uint tag);

void main() {
    uint id = gl_WorkGroupID.x * GROUP + LOCAL;
    vec4 colour = vec4(0.0);
    uint tag = 0u;
    shade(id, colour, tag);
    colours[id] = colour;
    // The title patches SALT to make many shaders of one program. With the tick, it shows which ran, and when.
    tags[id] = tag + (tick ^ SALT);
}
