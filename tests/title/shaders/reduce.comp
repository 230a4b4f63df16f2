// Reductions over a workgroup, as a tree in shared memory.
// program exposure: OP(a,b)=(a+b)
// program bounds: OP(a,b)=vec4(min(a.xy,b.xy),max(a.zw,b.zw)) ROLLED GROUP=128
// program brightest: OP(a,b)=(a.w>b.w?a:b) GROUP=32
// program variance: OP(a,b)=(a+b) MOMENTS ROLLED
shared vec4 tree[GROUP];

void shade(uint id, inout vec4 colour, inout uint tag) {
    vec4 own = texel(id);
#ifdef MOMENTS
    own = vec4(own.xy, own.xy * own.xy);
#endif
    tree[LOCAL] = own;
#ifdef ROLLED
    LOOP
#else
    UNROLL
#endif
    for (uint span = GROUP / 2; span > 0u; span >>= 1) {
        barrier();
        if (LOCAL < span) {
            vec4 a = tree[LOCAL], b = tree[LOCAL + span];
            tree[LOCAL] = OP(a, b);
        }
    }
    barrier();
    colour = tree[0] - own;
#ifdef MOMENTS
    vec4 mean = tree[0] / float(GROUP);
    colour = vec4((own.xy - mean.xy) * inversesqrt(mean.zw - mean.xy * mean.xy), mean.xy);
#endif
}
