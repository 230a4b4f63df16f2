#!/usr/bin/env python3
"""Makes the demo title's fixture, host/title/fixture.bin, from the GLSL in shaders/.

Mesa's ACO compiles each program to RDNA code, and lavapipe runs its source for the expected results: hotshade has no
part in either. Needs Debian 12's mesa-vulkan-drivers, libvulkan-dev, glslang-tools and gcc, and no GPU.
docs/demo.md explains the method, and host/title/src/fixture.rs the format.
"""

import argparse
import json
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
FIXTURE = HERE.parents[1] / "host/title/fixture.bin"
DRIVERS = Path("/usr/share/vulkan/icd.d")

INVOCATIONS = 128
TEXEL_WORDS, WORDS, CONSTANT_WORDS, COLOUR_WORDS, OUTPUT_WORDS = 2048, 512, 512, 4 * INVOCATIONS, 704
SALT = 0x5A17C0DE
# A program reads its texels and words through one of many windows on a shared pool.
WINDOWS, WINDOW_STEP = 96, 64
# The title accepts a colour within TOLERANCE * max(1, |colour|). A window is used only if results stay within half of
# that, and no tag or counter changes, when every float input is off by up to SHAKE of its value (32 to 64 ulp).
TOLERANCE, SHAKE, SHAKES = 1e-3, 2.0**-18, 16

REGISTERS = {0xB81C: "x", 0xB820: "y", 0xB824: "z", 0xB848: "rsrc1", 0xB84C: "rsrc2"}
SET_SLOT, SCRATCH_SLOT, PUSH_SLOT = 0, 32, 34  # in RADV's table of user data


class Failure(Exception):
    """A program that cannot become part of the title."""


@dataclass(frozen=True)
class Program:
    name: str
    body: str
    defines: dict[str, str]
    wave: int
    family: str

    def source(self) -> str:
        defines = "".join(f"#define {name} {value}\n" for name, value in self.defines.items())
        return f"#version 450\n{defines}{(HERE / 'shaders/common.glsl').read_text()}#line 1\n{self.body}"

    def groups(self) -> int:
        return INVOCATIONS // int(self.defines["GROUP"])


@dataclass(frozen=True)
class Pool:
    texels: list[float]
    words: list[int]
    constants: list[float]

    def inputs(self, window: int, shakes: Sequence[float]) -> bytes:
        at = window * WINDOW_STEP
        shaken = [
            x * shake for x, shake in zip(self.texels[at : at + TEXEL_WORDS] + self.constants, shakes, strict=True)
        ]
        return floats(shaken[:TEXEL_WORDS]) + words(self.words[at : at + WORDS]) + floats(shaken[TEXEL_WORDS:])


def words(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def floats(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def chunk(data: bytes) -> bytes:
    return words([len(data)]) + data


def make_pool() -> Pool:
    dice, spare = random.Random(1), WINDOWS * WINDOW_STEP
    return Pool(
        texels=[dice.getrandbits(24) / 2**24 for _ in range(TEXEL_WORDS + spare)],
        words=[dice.getrandbits(32) for _ in range(WORDS + spare)],
        constants=[dice.getrandbits(24) / 2**24 for _ in range(CONSTANT_WORDS)],
    )


def programs() -> Iterator[Program]:
    """One for each `// program NAME: DEFINE DEFINE=VALUE` line, taking turns at wave size and chip."""
    for file_index, path in enumerate(sorted(HERE.glob("shaders/*.comp"))):
        body = path.read_text()
        for turn, (name, line) in enumerate(re.findall(r"^// program (\S+):(.*)", body, re.MULTILINE), file_index):
            defines = {"GROUP": "64", "SALT": f"{SALT:#x}u"}
            defines |= {key: value for key, _, value in (item.partition("=") for item in line.split())}
            wave = 32 if turn % 2 or defines["GROUP"] == "32" else 64
            yield Program(f"{path.stem}/{name}", body, defines, wave, ("navi10", "navi21")[turn // 2 % 2])


def environment(driver: str, **more: str) -> dict[str, str]:
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("VK_", "RADV_", "ACO_", "NIR_"))}
    icd = str(DRIVERS / f"{driver}_icd.x86_64.json")
    return kept | {"VK_ICD_FILENAMES": icd, "NODEVICE_SELECT": "1", "MESA_SHADER_CACHE_DISABLE": "true"} | more


def run(*command: object, env: dict[str, str] | None = None) -> str:
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, env=env, check=False)
    if done.returncode:
        raise Failure(f"{command[0]} failed: {(done.stdout + done.stderr).strip()}")
    return done.stdout


def parse_registers(pm4: list[int]) -> dict[str, int]:
    """Reads the SET_SH_REG packets that RADV would submit."""
    registers, at = {}, 0
    while at < len(pm4):
        end = at + 2 + (pm4[at] >> 16 & 0x3FFF)
        for index, value in enumerate(pm4[at + 2 : end], pm4[at + 1] & 0xFFFF):
            registers[REGISTERS.get(0xB000 + 4 * index, "")] = value
        at = end
    return registers


def agree(expected: bytes, other: bytes) -> bool:
    colours = zip(*(struct.unpack_from(f"<{COLOUR_WORDS}f", data) for data in (expected, other)), strict=True)
    exact = expected[4 * COLOUR_WORDS :] == other[4 * COLOUR_WORDS :]
    return exact and all(abs(a - b) <= TOLERANCE / 2 * max(1, abs(a)) for a, b in colours)


def record(driver: Path, spirv: Path, program: Program, pool: Pool) -> tuple[int, bytes]:
    """Runs the source on lavapipe, and returns the first window whose results are stable, with those results."""
    command = [str(driver), "run", str(spirv), str(program.groups())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment("lvp")) as process:

        def dispatch(window: int, shakes: Sequence[float]) -> bytes:
            assert process.stdin and process.stdout
            # A tick equal to the salt cancels it, which leaves the bare tags.
            process.stdin.write(words([SALT]) + pool.inputs(window, shakes))
            process.stdin.flush()
            output = process.stdout.read(4 * OUTPUT_WORDS)
            if len(output) != 4 * OUTPUT_WORDS:
                raise Failure("lavapipe stopped")
            return output

        dice, count = random.Random(program.name), TEXEL_WORDS + CONSTANT_WORDS
        signs = [dice.choices((-SHAKE, SHAKE), k=count) for _ in range(SHAKES // 2)]
        trials = [[1 + way * shake for shake in trial] for trial in signs for way in (-1, 1)]
        for window in dice.sample(range(WINDOWS), WINDOWS):
            expected = dispatch(window, [1.0] * count)
            if all(agree(expected, dispatch(window, trial)) for trial in trials):
                return window, expected
    raise Failure("its results are too sensitive to rounding, or not finite, for every window")


def build_driver(work: Path) -> Path:
    run("cc", "-O1", "-o", work / "driver", HERE / "driver.c", "-lvulkan")
    return work / "driver"


def compile_program(driver: Path, folder: Path, program: Program) -> tuple[Path, dict[str, int], list[int]]:
    """Leaves code.bin and code.s in the folder. Returns the source's SPIR-V, the registers and the user data slots."""
    folder.mkdir(parents=True, exist_ok=True)
    source, spirv = folder / "source.comp", folder / "source.spv"
    source.write_text(program.source())
    run("glslangValidator", "--target-env", "vulkan1.1", "-o", spirv, source)
    radv = environment(
        "radeon",
        RADV_FORCE_FAMILY=program.family,
        RADV_DEBUG="nocache",
        RADV_PERFTEST="cswave32" * (program.wave == 32),
    )
    dump = json.loads(run(driver, "compile", spirv, program.wave, folder, env=radv))
    registers, slots = parse_registers(dump["pm4"]), dump["slots"]
    if {slot for slot, first in enumerate(slots) if first >= 0} - {SCRATCH_SLOT} != {SET_SLOT, PUSH_SLOT}:
        raise Failure("it needs user data besides the descriptor set and the tick")
    return spirv, registers, slots


def build(driver: Path, folder: Path, program: Program, pool: Pool) -> tuple[list[str], bytes]:
    """Returns the program's mnemonics and its part of the fixture."""
    spirv, registers, slots = compile_program(driver, folder, program)
    code = (folder / "code.bin").read_bytes()
    salts = [4 * index for index, (word,) in enumerate(struct.iter_unpack("<I", code)) if word == SALT]
    if len(salts) != 1:
        raise Failure(f"the salt occurs {len(salts)} times in its code")
    mnemonics = re.findall(r"^\t([a-z]\w+)", (folder / "code.s").read_text(), re.MULTILINE)
    window, expected = record(driver, spirv, program, pool)
    header = [len(mnemonics), program.wave, *(registers[name] for name in ("rsrc1", "rsrc2", "x", "y"))]
    header += [program.groups(), slots[SET_SLOT], slots[PUSH_SLOT], salts[0], 4 * WINDOW_STEP * window]
    return mnemonics, chunk(program.name.encode()) + words(header) + chunk(code) + chunk(expected)


def generate(work: Path) -> bytes:
    driver, pool, chosen = build_driver(work), make_pool(), list(programs())

    def attempt(program: Program) -> tuple[list[str], bytes] | str:
        try:
            return build(driver, work / program.name, program, pool)
        except Failure as failure:
            return str(failure)

    parts = [chunk(floats(pool.texels)), chunk(words(pool.words)), chunk(floats(pool.constants))]
    shapes: dict[str, str] = {}
    problems = []
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        for program, built in zip(chosen, workers.map(attempt, chosen), strict=True):
            if isinstance(built, str):
                problems.append(f"{program.name}: {built}")
                continue
            mnemonics, part = built
            parts.append(part)
            print(f"{program.name:28} wave{program.wave} {len(mnemonics):5} instructions")
            # Widths are left out, so that wave size alone does not make two programs differ.
            shape = " ".join(re.sub(r"_[be](32|64)$", "", mnemonic) for mnemonic in mnemonics)
            if shapes.setdefault(shape, program.name) != program.name:
                problems.append(f"{program.name}: it has the same instructions as {shapes[shape]}")
    if problems:
        raise Failure("\n".join(problems))
    return b"".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each program's GLSL, SPIR-V and listing here")
    keep = parser.parse_args().keep
    try:
        with tempfile.TemporaryDirectory() as scratch:
            work = (keep or Path(scratch)).resolve()
            work.mkdir(parents=True, exist_ok=True)
            FIXTURE.write_bytes(generate(work))
    except (Failure, OSError) as failure:
        sys.exit(str(failure))
    print(f"{FIXTURE}: {FIXTURE.stat().st_size} bytes")


if __name__ == "__main__":
    main()
