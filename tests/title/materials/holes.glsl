// Where the lattice has no metal.
bool is_hole(vec2 at) {
    vec2 cell = abs(fract(vec2(at.x + at.y, at.x - at.y)) - 0.5);
    return max(cell.x, cell.y) < 0.33;
}
