#!/usr/bin/env python3
"""Checks hotshade on random GLSL: what ACO makes of a program must give what its source gives on lavapipe.

The programs branch, loop, index arrays, share memory and use atomics, on integers of every width and on floats that
never round, so results must agree in every bit. Needs the same packages as generate.py.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import generate
from generate import Failure, words

CODE, TABLE, BUFFERS = (number << 32 for number in (1, 2, 3))
EXTENSIONS = "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
VARIABLES = 6

# In a pattern, U is any integer, F a small float, B a condition and K a constant that is the same in every lane.
INTEGERS = """
    (U + U); (U - U); (U * U); (U & U); (U | U); (U ^ U); (~U); (U << (U & 31u)); (U >> (U & 31u)); (B ? U : U)
    uint(int(U) >> (U & 31u)); min(U, U); max(U, U); uint(min(int(U), int(U))); uint(abs(int(U))); uint(B)
    uint(clamp(int(U), -900, 70000)); (U / (U | 1u)); (U % (K | 1u)); (U / 7u); uint(int(U) / int((U >> 9) | 1u))
    uint(bitCount(U)); uint(findLSB(U)); uint(findMSB(U)); uint(findMSB(int(U))); bitfieldReverse(U)
    bitfieldExtract(U, int(U & 15u), int(U & 15u)); uint(bitfieldExtract(int(U), 8, 8)); (U * K + U)
    bitfieldInsert(U, U, int(U & 15u), int(U & 15u)); ((U & 0xffu) + (U >> 24)); ((U & 0xffffu) * (U >> 16))
    word(U); word(K); cells[U & 7u]; high(U, U); carry(U, U); uint(int(F * 4.0)); uint(abs(F)); uint(int(floor(F)))
    uint((uint64_t(U) * U + pack64(uvec2(U, U))) >> (U & 63u)); uint(int64_t(int(U)) * int(K) >> 20)
    uint(pack64(uvec2(U, U)) < pack64(uvec2(U, U))); uint(uint16_t(U) * uint16_t(U) + uint16_t(U))
    uint(int(max(int16_t(U), int16_t(U)) >> int16_t(3))); uint(int(int8_t(U))); uint(uint8_t(U) + uint8_t(U))
    pack32(unpack16(U) + unpack16(U)); pack32(min(unpack16(U), unpack16(U).yx)); pack32(unpack8(U).wxzy)
    uint(int(double(int(U)) * 0.25 - double(F))); uint(int(float16_t(U & 31u) * float16_t(U & 63u) - 9.0hf))
    packHalf2x16(vec2(U & 255u, U & 1023u)); uint(int(F * F + F))
"""
FLOATS = """
    small(U); (F + small(U)); (small(U) - F); min(F, F); max(F, F); abs(F); (-F); floor(F); ceil(F); trunc(F)
    roundEven(F); fract(F); clamp(F, 0.0, 1.0); clamp(F, -3.0, 20.5); sign(F); (B ? F : F); step(F, F); (F * 2.0)
"""
CONDITIONS = """
    (U < U); (int(U) >= int(U)); ((U & 3u) == 1u); ((U & 255u) > 99u); (F < F); (F != F); (B && B); (B || B); (!B)
    (B != B); ((K & 4u) == 0u); (K < K); flag
"""
HELPERS = """
shared uint ring[GROUP];
float small(uint x) { return float(int(x & 255u) - 128) * 0.25; }
uint high(uint a, uint b) { uint upper, lower; umulExtended(a, b, upper, lower); return upper; }
uint carry(uint a, uint b) { uint over; uint sum = uaddCarry(a, b, over); return sum ^ over; }
"""
PATTERNS = {
    kind: [pattern.strip() for pattern in text.strip().replace("\n", ";").split(";")]
    for kind, text in (("U", INTEGERS), ("F", FLOATS), ("B", CONDITIONS))
}


class Writer:
    """Writes one random program."""

    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.loops = 0

    def variable(self) -> str:
        return f"x{self.dice.randrange(VARIABLES)}"

    def expression(self, kind: str, depth: int) -> str:
        dice = self.dice
        if kind == "K":
            return dice.choice([f"word({dice.randrange(512)}u)", f"{dice.getrandbits(dice.choice((4, 32)))}u", "tick"])
        if depth == 0:
            leaves = {"U": self.variable(), "F": f"small({self.variable()})", "B": f"({self.variable()} < x0 * 3u)"}
            return self.expression("K", 0) if kind == "U" and dice.random() < 0.2 else leaves[kind]
        return self.fill(dice.choice(PATTERNS[kind]), depth)

    def fill(self, pattern: str, depth: int) -> str:
        parts = re.split(r"\b([UFBK])\b", pattern)
        parts[1::2] = [self.expression(kind, self.dice.randrange(depth)) for kind in parts[1::2]]
        return "".join(parts)

    def statement(self, depth: int, in_loop: bool, together: bool) -> str:
        """`together` says that every invocation of the group gets here."""
        roll, target = self.dice.random(), self.variable()
        if depth and roll < 0.2:
            other = f" else {self.block(depth - 1, in_loop)}" if self.dice.random() < 0.5 else ""
            return f"if ({self.fill('B', 3)}) {self.block(depth - 1, in_loop)}{other}"
        if depth and roll < 0.3:
            self.loops += 1
            turn, bound = f"i{self.loops}", self.fill(self.dice.choice("UK"), 2)
            head = f"LOOP for (uint {turn} = 0u, n = {bound} & 7u; {turn} < n; {turn}++)"
            return f"{head} {{ {target} += {turn}; {self.block(depth - 1, in_loop=True)} }}"
        if depth and roll < 0.34:
            arms = "".join(f"case {arm}u: {self.block(depth - 1, in_loop)} break; " for arm in range(3))
            return f"switch ({self.fill(self.dice.choice('UK'), 2)} & 3u) {{ {arms}}}"
        if in_loop and roll < 0.45:
            return f"if ({self.fill('B', 2)}) {{ {target}++; {self.dice.choice(('break', 'continue'))}; }}"
        if together and roll < 0.45:
            return self.fill(f"ring[LOCAL] = U; barrier(); {target} ^= ring[U % GROUP]; barrier();", 2)
        atomic = self.dice.randrange(4)
        atomic_name = ("Add", "Xor", "Max", "Or")[atomic]
        others = ["cells[U & 7u] = U;", "flag = B;", f"atomic{atomic_name}(counters[{16 * atomic}u + (U & 15u)], U);"]
        return self.fill(self.dice.choice(others) if roll > 0.85 else f"{target} += U;", 4)

    def block(self, depth: int, in_loop: bool) -> str:
        lines = [self.statement(depth, in_loop, together=False) for _ in range(self.dice.randint(1, 4))]
        return "{\n" + "\n".join(lines) + "\n}"

    def body(self) -> str:
        lines = [f"uint x{index} = word(id + {97 * index}u);" for index in range(VARIABLES)]
        lines += ["uint cells[8] = uint[](x0, x1, x2, x3, x4, x5, id, 7u);", "bool flag = x0 < x1;"]
        lines += [self.statement(3, in_loop=False, together=True) for _ in range(self.dice.randint(4, 12))]
        lines += [f"tag = scramble(tag) + x{index};" for index in range(VARIABLES)]
        lines += ["tag += cells[x0 & 7u] + uint(flag);", "colour = vec4(x0 & 0xffffu, x1 >> 16, x2 & 255u, x3 >> 9);"]
        shade = "void shade(uint id, inout vec4 colour, inout uint tag) {\n" + "\n".join(lines) + "\n}\n"
        return EXTENSIONS + HELPERS + shade


def make_job(driver: Path, folder: Path, seed: int, inputs: bytes) -> bytes:
    """Writes job.json into the folder, and returns what the source gives."""
    group = ("32", "64", "128")[seed // 4 % 3]
    wave, family = 32 if seed % 2 or group == "32" else 64, ("navi10", "navi21")[seed // 2 % 2]
    defines = {"GROUP": group, "SALT": f"{generate.SALT:#x}u"}
    program = generate.Program(f"random/{seed}", Writer(seed).body(), defines, wave, family)
    spirv, registers, slots = generate.compile_program(driver, folder, program)
    command = [str(driver), "run", str(spirv), str(program.groups())]
    done = subprocess.run(
        command, input=words([seed]) + inputs, capture_output=True, env=generate.environment("lvp"), check=False
    )
    if len(done.stdout) != 4 * generate.OUTPUT_WORDS:
        raise Failure("lavapipe cannot run the source")

    sizes = [4 * n for n in (generate.TEXEL_WORDS, generate.WORDS, generate.CONSTANT_WORDS, generate.OUTPUT_WORDS)]
    starts = [sum(sizes[:index]) for index in range(len(sizes))]
    table = [word for at, size in zip(starts, sizes, strict=True) for word in (at, BUFFERS >> 32, size, 0x31016FAC)]
    values = {f"COMPUTE_PGM_{name.upper()}": registers[name] for name in ("rsrc1", "rsrc2")}
    values |= {f"COMPUTE_NUM_THREAD_{axis.upper()}": registers[axis] for axis in "xyz"}
    values["COMPUTE_DISPATCH_INITIATOR"] = 1 | (wave == 32) << 15
    values[f"COMPUTE_USER_DATA_{slots[generate.PUSH_SLOT]}"] = seed
    job = {
        "format": "hotshade-job/1",
        "name": program.name,
        "memory": [
            {"address": CODE, "file": "code.bin"},
            {"address": TABLE, "hex": words(table).hex()},
            {"address": BUFFERS, "hex": inputs.hex(), "size": sum(sizes)},
        ],
        "registers": values,
        "shaders": [{"stage": "compute", "address": CODE}],
        "dispatch": [program.groups(), 1, 1],
        "read": [{"address": BUFFERS + starts[-1], "size": sizes[-1]}],
    }
    (folder / "job.json").write_text(json.dumps(job))
    return done.stdout


def differences(hotshade: Path, job: Path, expected: bytes) -> list[str]:
    found = []
    for flags in ([], ["--interpret", "--passes", "none"]):
        try:
            report = json.loads(generate.run(hotshade, "run", job, "--json", *flags))
            fault = None if bytes.fromhex(report["read"][0]["hex"]) == expected else "the results differ"
        except Failure as failure:
            fault = str(failure)
        if fault:
            found.append(f"{'in the interpreter' if flags else 'on the device'}, {fault}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hotshade", type=Path, help="the program to check")
    parser.add_argument("--count", type=int, default=12, help="how many programs")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first program's seed")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each failure's GLSL, listing and job here")
    options = parser.parse_args()
    inputs = generate.make_pool().inputs(0, [1.0] * (generate.TEXEL_WORDS + generate.CONSTANT_WORDS))
    passed = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        try:
            driver = generate.build_driver(Path(scratch))
        except (Failure, OSError) as failure:
            sys.exit(str(failure))
        for seed in range(options.first, options.first + options.count):
            folder = Path(scratch, str(seed))
            try:
                expected = make_job(driver, folder, seed, inputs)
            except Failure as failure:
                print(f"seed {seed} gives no job: {failure}", flush=True)
                continue
            faults = differences(options.hotshade.resolve(), folder / "job.json", expected)
            passed, failed = passed + (not faults), failed + bool(faults)
            if faults:
                print(f"seed {seed}: {'; '.join(faults)}", flush=True)
            if faults and options.keep:
                (folder / "expected.bin").write_bytes(expected)
                shutil.copytree(folder, options.keep / str(seed), dirs_exist_ok=True)
    print(f"{passed} passed, {failed} failed, {options.count - passed - failed} gave no job")
    sys.exit(failed > 0 or 2 * passed < options.count)


if __name__ == "__main__":
    main()
