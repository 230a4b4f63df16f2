// One triangle that covers the screen, just short of the far plane.
layout(location = 0) out vec2 uv;

void main() {
    uv = vec2(gl_VertexIndex == 1, gl_VertexIndex == 2) * 2.0;
    gl_Position = vec4(2.0 * uv - 1.0, 0.99999, 1);
}
