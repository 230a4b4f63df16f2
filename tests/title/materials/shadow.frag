// Depth alone, as the sun sees it.
// pipeline shadow: mesh.vert none SHADOW
// pipeline shadow-skinned: mesh.vert none SHADOW SKINNED
// pipeline shadow-lattice: mesh.vert none SHADOW HOLES
#include "holes.glsl"

layout(location = 0) in vec2 uv;

void main() {
#ifdef HOLES
    if (is_hole(uv)) discard;
#endif
}
