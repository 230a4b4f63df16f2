// Deferred shading of a packed G-buffer.
// program sun: LIGHTS=1
// program spots: LIGHTS=4 SPOT
// program cloth: LIGHTS=3 SHEEN SHADOW
// program hero: LIGHTS=20 SPOT SHEEN SHADOW COAT
float ggx(float nh, float roughness) {
    float a2 = roughness * roughness, d = nh * nh * (a2 - 1.0) + 1.0;
    return a2 / (PI * d * d);
}

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 base = unpackUnorm4x8(word(id)), surface = texel(id);
    vec3 position = centred(texel(id + 128u)).xyz * vec3(1.0, 1.0, 0.3), normal = direction(surface);
    vec3 view = normalize(vec3(0.0, 0.0, 3.0) - position), f0 = mix(vec3(0.04), base.rgb, base.a);
    float roughness = 0.35 + 0.6 * surface.w;
    UNROLL for (int i = 0; i < LIGHTS; i++) {
        vec4 place = constants[3 * i], tint = constants[3 * i + 1];
        vec3 offset = place.xyz + vec3(0.0, 0.0, 1.0) - position, l = normalize(offset), h = normalize(l + view);
        float nl = saturate(dot(normal, l)), nh = saturate(dot(normal, h));
        float grazing = pow(1.0 - clamp(dot(view, h), 0.0, 0.99), 5.0);
        vec3 fresnel = f0 + (1.0 - f0) * grazing;
        vec3 brdf = base.rgb * (1.0 - base.a) + fresnel * ggx(nh, roughness);
        float power = nl * (1.0 + place.w) / dot(offset, offset);
#ifdef SPOT
        power *= smoothstep(0.1, 0.9, dot(l, direction(constants[3 * i + 2])));
#endif
#ifdef SHEEN
        brdf += tint.w * exp2(-4.0 * nh) * base.bgr;
#endif
#ifdef COAT
        brdf = brdf * (1.0 - grazing) + 0.04 * ggx(nh, 0.3);
#endif
#ifdef SHADOW
        if (texel(id * 3u + uint(i)).w < 0.25) { power *= 0.2; tag |= 1u << i; }
#endif
        colour.rgb += brdf * tint.rgb * power;
    }
    colour.a = luma(colour.rgb);
}
