#!/usr/bin/env python3
"""Makes the pipelines of the demo's picture, host/title/picture.bin, from the GLSL in materials/.

Mesa's ACO compiles each to RDNA code, which is stored with its registers and with the source's own SPIR-V. It needs
what generate.py needs, and spirv-tools. host/title/src/picture/pipeline.rs explains the format.
"""

import argparse
import json
import re
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generate import HERE, Failure, build_driver, chunk, environment, run, words

FIXTURE = HERE.parents[1] / "host/title/picture.bin"
STAGES = {"vertex": "vert", "pixel": "frag"}
# A name: its VkFormat and its bytes.
FORMATS = {
    "rgba8": (37, 4),
    "rgba8s": (38, 4),
    "rgba8ui": (41, 4),
    "rg16": (77, 4),
    "rgba16s": (92, 8),
    "rgba16f": (97, 8),
    "rg32f": (103, 8),
    "rgb32f": (106, 12),
    "rgba32f": (109, 16),
}
TEXTURE, TEXELS, UNIFORMS, STORAGE = 1, 4, 6, 7  # VkDescriptorType
BINDING = re.compile(r"layout\((?:set = (\d), )?binding = (\d+)\) *(uniform|readonly buffer) (\w+) *(\w*)")

# How RADV is made to give each kind of vertex stage: its debug flag and its experiment.
KINDS = {"legacy": ("nongg", ""), "ngg": ("nonggc", ""), "culling": ("", "nggc")}
# Pipelines take these in turn.
VARIANTS = [
    ("navi21", 32, "ngg"),
    ("navi10", 64, "legacy"),
    ("navi21", 64, "culling"),
    ("navi10", 32, "legacy"),
    ("navi10", 64, "ngg"),
    ("navi10", 32, "culling"),
]
# Where each packet that sets registers counts them from.
REGISTER_SPACES = {0x76: 0xB000, 0x9B: 0xB000, 0x69: 0x28000, 0x79: 0x30000, 0x7A: 0x30000}
PROGRAM_ADDRESSES = {base + high for base in (0xB020, 0xB120, 0xB220, 0xB320) for high in (0, 4)}
PRIMITIVE_TYPE, TRIANGLE_LIST = 0x30908, 4

# What a user data register holds, as in pipeline.rs.
SET, PUSH_ADDRESS, PUSH_WORD, STREAM, HALF_SIDE, CONSTANT = range(6)
# RADV's slots after those of the sets. The others here are 0: scratch, queries, and the first vertex and instance.
PUSH_SLOT, INLINE_SLOT, CULLING_SLOT, VIEWPORT_SLOT, STREAM_SLOT, ZERO_SLOTS = 33, 34, 39, 40, 43, (32, 38, 44)
# Culls only what cannot show: triangles that miss every pixel's centre, at a precision of 2 ** -8.
CULLING = 0xF800_0008


@dataclass(frozen=True)
class Pipeline:
    name: str
    sources: dict[str, str]
    attributes: Sequence[str]
    targets: Sequence[str]
    variant: tuple[str, int, str]


def expand(path: Path) -> str:
    return re.sub(r'#include "(.*)"', lambda found: expand(path.parent / found[1]), path.read_text())


def pipelines() -> Iterator[Pipeline]:
    """One for each `// pipeline NAME: VERTEX_FILE TARGET DEFINES` line of a pixel shader."""
    turn = 0
    for path in sorted(HERE.glob("materials/*.frag")):
        for name, line in re.findall(r"^// pipeline (\S+): (.*)", path.read_text(), re.MULTILINE):
            vertex, target, *defines = line.split()
            head = "#version 450\n" + "".join(f"#define {define}\n" for define in defines)
            sources = {"vertex": head + expand(path.parent / vertex), "pixel": head + expand(path)}
            attributes = re.findall(r"^layout\(location = \d\) in .*; +// (\w+)", sources["vertex"], re.MULTILINE)
            yield Pipeline(name, sources, attributes, [target] * (target != "none"), VARIANTS[turn % len(VARIANTS)])
            turn += 1


def bindings(texts: Iterable[str]) -> list[tuple[int, int, int, str]]:
    """The set, the number, the type and the name of each."""
    found = set()
    for group, number, keyword, first, second in BINDING.findall("".join(texts)):
        opaque = TEXELS if first == "samplerBuffer" else TEXTURE
        kind = opaque if second else UNIFORMS if keyword == "uniform" else STORAGE
        found.add((int(group or 0), int(number), kind, second or first))
    return sorted(found)


def registers(pm4: list[int]) -> list[tuple[int, int]]:
    found, at = {PRIMITIVE_TYPE: TRIANGLE_LIST}, 0
    while at < len(pm4):
        count, first = pm4[at] >> 16 & 0x3FFF, REGISTER_SPACES[pm4[at] >> 8 & 0xFF] + 4 * (pm4[at + 1] & 0xFFFF)
        found |= {first + 4 * index: pm4[at + 2 + index] for index in range(count)}
        at += 2 + count
    return sorted(item for item in found.items() if item[0] not in PROGRAM_ADDRESSES)


def user_data(stage: dict[str, Any]) -> Iterator[tuple[int, int, int]]:
    """Each register that is not 0, what it holds, and which one of that."""
    meanings = {group: [(SET, group)] for group in range(2)} | {
        PUSH_SLOT: [(PUSH_ADDRESS, 0)],
        INLINE_SLOT: [(PUSH_WORD, word) for word in range(32) if stage["inlined"] >> word & 1],
        CULLING_SLOT: [(CONSTANT, CULLING)],
        VIEWPORT_SLOT: [(HALF_SIDE, 0), (HALF_SIDE, 1)] * 2,
        STREAM_SLOT: [(STREAM, 0)],
    }
    for slot, (first, count) in enumerate(stage["slots"]):
        if first >= 0 and count and slot not in ZERO_SLOTS:
            if len(meanings.get(slot, [])) != count:
                raise Failure(f"it needs RADV's user data slot {slot}")
            yield from ((register, *meaning) for register, meaning in enumerate(meanings[slot], first))


def rows(items: Iterable[Sequence[int]]) -> bytes:
    return chunk(b"".join(words(item) for item in items))


def build(driver: Path, folder: Path, pipeline: Pipeline) -> bytes:
    """Leaves each stage's GLSL, SPIR-V, code and listing in the folder, and returns the pipeline's part of the file."""
    folder.mkdir(parents=True, exist_ok=True)
    texts = []
    for stage, suffix in STAGES.items():
        source, spirv = folder / f"source.{suffix}", folder / f"{stage}.spv"
        source.write_text(pipeline.sources[stage])
        texts.append(run("glslangValidator", "-E", source))
        run("glslangValidator", "--target-env", "vulkan1.1", "-o", spirv, source)
        run("spirv-opt", "-O", "--strip-debug", "--compact-ids", "-o", spirv.with_suffix(".opt"), spirv)
    attributes, stride = [], 0
    for name in pipeline.attributes:
        attributes.append((FORMATS[name][0], stride))
        stride += FORMATS[name][1]
    bound = bindings(texts)
    lists: list[Sequence[Sequence[int]]] = [attributes, [FORMATS[name][:1] for name in pipeline.targets]]
    lists.append([binding[:3] for binding in bound])
    numbers = [number for items in lists for item in [[len(items)], *items] for number in item]

    family, wave, kind = pipeline.variant
    debug, experiment = KINDS[kind]
    experiments = ",".join([experiment] + ["gewave32", "pswave32"] * (wave == 32))
    radv = environment("radeon", RADV_FORCE_FAMILY=family, RADV_DEBUG=f"nocache,{debug}", RADV_PERFTEST=experiments)
    dump = json.loads(run(driver, "link", folder, stride, *numbers, env=radv))

    part = chunk(pipeline.name.encode()) + words([stride]) + rows(attributes) + rows(registers(dump["pm4"]))
    part += words([len(bound)]) + b"".join(words(binding[:3]) + chunk(binding[3].encode()) for binding in bound)
    counts = []
    for stage in STAGES:
        counts.append(len(re.findall(r"^\t[a-z]", (folder / f"{stage}.s").read_text(), re.MULTILINE)))
        part += words([counts[-1], dump[stage]["size"]]) + rows(user_data(dump[stage]))
        part += b"".join(chunk((folder / f"{stage}.{suffix}").read_bytes()) for suffix in ("bin", "opt"))
    print(f"{pipeline.name:20} {family} wave{wave} {kind:8} {counts[0]:4} + {counts[1]:4} instructions")
    return part


def write(chosen: Iterable[Pipeline], file: Path, keep: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = (keep or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        driver, parts = build_driver(work), []
        for pipeline in chosen:
            try:
                parts.append(build(driver, work / pipeline.name, pipeline))
            except Failure as failure:
                raise Failure(f"{pipeline.name}: {failure}") from None
    file.write_bytes(zlib.compress(b"".join(parts), 9))
    print(f"{file}: {file.stat().st_size} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each pipeline's GLSL, SPIR-V and listings here")
    try:
        write(pipelines(), FIXTURE, parser.parse_args().keep)
    except (Failure, OSError) as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
