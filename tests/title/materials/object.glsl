#include "frame.glsl"

layout(set = 1, binding = 0) uniform Object {
    mat4 model;
    vec4 tint;
    vec2 repeats;
    // Each instance stands this much further round the plaza.
    float spacing;
};
