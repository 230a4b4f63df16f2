// Intersects rays with a few primitives.
// program spheres: SPHERES=3
// program boxes: BOXES=4
// program triangles: TRIANGLES=6
// program tree: TREE
// program scene: SPHERES=12 BOXES=12 TRIANGLES=8 TREE
vec3 origin, ray;

// Where the ray enters the box, or 9 if it misses.
float enter(vec3 centre, float size) {
    vec3 a = (centre - size - origin) / ray, b = (centre + size - origin) / ray, near = min(a, b), far = max(a, b);
    float t = max(max(near.x, near.y), near.z);
    return t < min(min(far.x, far.y), far.z) ? t : 9.0;
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    origin = vec3(texel(id).xy - 0.3, -1.0);
    ray = normalize(vec3(texel(id).zw * 0.3 + 0.1, 1.0));
    float best = 8.0;
#ifdef SPHERES
    UNROLL for (uint i = 0u; i < SPHERES; i++) {
        vec3 offset = constants[i].xyz - origin;
        float along = dot(offset, ray), inside = along * along - dot(offset, offset) + 0.1 * constants[i].w;
        if (inside > 0.005 && along - sqrt(inside) < best) { best = along - sqrt(inside); tag = i + 1u; }
    }
#endif
#ifdef BOXES
    UNROLL for (uint i = 16u; i < 16u + BOXES; i++) {
        float t = enter(constants[i].xyz, 0.2 * constants[i].w);
        if (t < best) { best = t; tag = i; }
    }
#endif
#ifdef TRIANGLES
    LOOP for (uint i = 32u; i < 32u + 3u * TRIANGLES; i += 3u) {
        vec3 corner = constants[i].xyz, u = constants[i + 1u].xyz - corner, v = constants[i + 2u].xyz - corner;
        vec3 across = cross(ray, v), offset = origin - corner, up = cross(offset, u);
        float area = dot(u, across);
        if (abs(area) < 0.05) continue;
        vec3 hit = vec3(dot(offset, across), dot(ray, up), dot(v, up)) / area;
        if (hit.x > 0.0 && hit.y > 0.0 && hit.x + hit.y < 1.0 && hit.z < best) { best = hit.z; tag = i; }
    }
#endif
#ifdef TREE
    // A binary tree in an array, walked without a stack.
    LOOP for (uint node = 1u; node != 0u;) {
        float t = enter(mix(vec3(0.5), constants[64u + node].xyz, 0.7), 0.7 / float(findMSB(node) + 1));
        if (t < best && node < 8u) { node *= 2u; continue; }
        if (t < best) { best = t; tag = 64u + node; }
        node = (node + 1u) >> uint(findLSB(node + 1u));
        if (node == 1u) break;
    }
#endif
    colour = vec4(origin + ray * best, best);
}
