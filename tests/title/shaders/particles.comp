// One step of a particle system.
// program ballistic:
// program attractors: ATTRACTORS=3
// program bounce: BOUNCE RESPAWN
// program storm: ATTRACTORS=8 VORTEX BOUNCE RESPAWN
void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 state = texel(2u * id);
    vec3 position = centred(state).xyz, velocity = centred(texel(2u * id + 1u)).xyz;
    float dt = constants[0].w * 0.25 + 0.1;
    vec3 force = vec3(0.0, -2.0, 0.0) + constants[0].xyz;
#ifdef ATTRACTORS
    UNROLL for (int i = 1; i <= ATTRACTORS; i++) {
        vec3 offset = constants[i].xyz - position;
        force += offset * constants[i].w * inversesqrt(dot(offset, offset) + 0.05);
    }
#endif
#ifdef VORTEX
    force += vec3(-position.z, sin(position.y * 3.0), position.x) / (0.3 + length(position.xz));
#endif
    velocity = velocity * exp2(-dt) + force * dt;
    position += velocity * dt;
#ifdef BOUNCE
    if (position.y < -0.6) {
        position.y = -1.2 - position.y;
        velocity = reflect(velocity, direction(constants[9]).xzy) * 0.7;
        tag |= 1u;
    }
#endif
#ifdef RESPAWN
    if (state.w < dt) {
        tag = scramble(word(id));
        position = constants[10].xyz + vec3(unit(tag), 0.0, unit(tag << 9));
        atomicAdd(counters[0], 1u);
    }
#endif
    colour = vec4(position, dot(velocity, velocity));
}
