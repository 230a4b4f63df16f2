// Moves vertices with their bones.
// program rigid: BONES=1
// program linear: BONES=4 NORMALS
// program dual-quaternion: BONES=4 DUAL
// program face: BONES=8 NORMALS MORPHS=12
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 position = vec4(centred(texel(id)).xyz, 1.0), real = vec4(0.0), dual = vec4(0.0);
    vec3 normal = direction(texel(id + 128u)), moved = vec3(0.0), turned = vec3(0.0);
#ifdef MORPHS
    UNROLL for (uint i = 0u; i < MORPHS; i++)
        if (constants[i].x > 0.3) position.xyz += centred(texel(id * 7u + i)).xyz * constants[i].y * 0.2;
#endif
    float total = 0.0;
    UNROLL for (int i = 0; i < BONES; i++) {
        uint bone = bitfieldExtract(word(id), 4 * i, 4);
        float weight = texel(id + 256u + uint(i / 4))[i & 3] + 0.1;
        total += weight;
        tag = tag * 17u + bone;
#ifdef DUAL
        vec4 q = normalize(constants[2u * bone] - vec4(0.5, 0.5, 0.5, -0.2));
        weight = dot(q, real) < 0.0 ? -weight : weight;
        real += q * weight;
        dual += centred(constants[2u * bone + 1u]) * weight;
#else
        mat3x4 rows = mat3x4(constants[3u * bone], constants[3u * bone + 1u], constants[3u * bone + 2u]);
        moved += position * rows * weight;
        turned += vec4(normal, 0.0) * rows * weight;
#endif
    }
#ifdef DUAL
    dual /= length(real);
    real = normalize(real);
    moved = rotate(real, position.xyz) + 2.0 * (real.w * dual.xyz - dual.w * real.xyz + cross(real.xyz, dual.xyz));
#endif
    colour.xyz = moved / total;
#ifdef NORMALS
    colour.w = normalize(turned + vec3(0.0, 0.0, 2.0 * total)).x;
#endif
}
