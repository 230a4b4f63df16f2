#!/usr/bin/env python3
"""Makes scenes.bin: each scene in glsl/, compiled by Mesa's ACO for every kind of vertex stage at both wave sizes.

It needs what tests/title/picture.py needs.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "title"))
import picture

# The formats of each scene's vertex attributes and of its targets, as in src/worlds.rs.
SCENES = {
    "pbr": (["rgb32f", "rg32f", "rgba8s", "rgba8s"], ["rgba16f"]),
    "post": ([], ["rgba8", "rgba16f"]),
    "skinning": (["rgb32f", "rgba16s", "rgba8ui", "rgba8"], ["rgba16f", "rgba32f", "rgba32f"]),
}


def pipelines() -> Iterator[picture.Pipeline]:
    for name, (attributes, targets) in SCENES.items():
        common, vertex, pixel = re.split(r"// -- \w+\n", (HERE / f"glsl/{name}.glsl").read_text())
        sources = {"vertex": f"#version 450\n{common}{vertex}", "pixel": f"#version 450\n{common}{pixel}"}
        for family, wave, kind in picture.VARIANTS:
            yield picture.Pipeline(f"{name}/{kind}/wave{wave}", sources, attributes, targets, (family, wave, kind))


if __name__ == "__main__":
    picture.write(pipelines(), HERE / "scenes.bin")
