// A globe that shines with the lamps' colour.
// pipeline lamp: mesh.vert rgba16f
#include "surface.glsl"

void main() { finish(0.5 * skylight(facing()) + lamplight.rgb * (0.3 + saturate(dot(facing(), view())))); }
