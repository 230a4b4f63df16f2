#!/usr/bin/env python3
"""Makes code/: each kernel's own SPIR-V, and the RDNA code that Mesa's ACO compiles from it at both wave sizes.

The kernels are the compile benchmarks' workloads, and the last program in each of the demo title's files, which is
usually its most elaborate. It needs what tests/title/generate.py needs, and spirv-tools.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parent / "compile/workloads"
sys.path.insert(0, str(HERE.parents[1] / "title"))
import generate as title

# As in src/kernel.rs.
INVOCATIONS = 2_048_000


def replace(text: str, old: str, new: str) -> str:
    if old not in text:
        sys.exit(f"the title's shaders no longer have `{old}`")
    return text.replace(old, new)


def sources(every_program: bool) -> Iterator[tuple[str, str]]:
    for path in sorted(WORKLOADS.glob("*.comp")):
        yield path.stem, re.sub(r'#include "(.*)"', lambda found: (WORKLOADS / found[1]).read_text(), path.read_text())
    chosen = {program.name if every_program else program.name.split("/")[0]: program for program in title.programs()}
    for program in chosen.values():
        # Every invocation has its own output, and does the work of one of the title's, whose results are stable.
        text = replace(program.source(), "colours[128]", f"colours[{INVOCATIONS}]")
        text = replace(text, "tags[128]", f"tags[{INVOCATIONS}]")
        yield program.name, replace(text, "shade(id, colour, tag);", f"shade(id % {title.INVOCATIONS}u, colour, tag);")


def compile_one(driver: Path, work: Path, code: Path, name: str, text: str) -> dict[str, object]:
    stem, source = name.replace("/", "."), work / "source.comp"
    source.write_text(text)
    title.run("glslangValidator", "--target-env", "vulkan1.1", "-o", work / "plain.spv", source)
    title.run("spirv-opt", "-O", "--strip-debug", "-o", code / f"{stem}.spv", work / "plain.spv")
    guests = []
    for wave, family in ((32, "navi21"), (64, "navi10")):
        radv = title.environment(
            "radeon", RADV_FORCE_FAMILY=family, RADV_DEBUG="nocache", RADV_PERFTEST="cswave32" * (wave == 32)
        )
        dump = json.loads(title.run(driver, "compile", work / "plain.spv", wave, work, env=radv))
        (code / f"{stem}.{wave}.bin").write_bytes((work / "code.bin").read_bytes())
        registers = title.parse_registers(dump["pm4"])
        guests.append({"wave": wave, "rsrc1": registers["rsrc1"], "rsrc2": registers["rsrc2"]})
    return {"name": name, "threads": [registers["x"], registers["y"]], "guests": guests}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="take every program of the title")
    parser.add_argument("--out", type=Path, default=HERE / "code", metavar="DIR")
    arguments = parser.parse_args()
    code = arguments.out.resolve()
    code.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        driver = title.build_driver(Path(folder))
        index = [compile_one(driver, Path(folder), code, name, text) for name, text in sources(arguments.all)]
    (code / "index.json").write_text("[\n" + ",\n".join(json.dumps(kernel) for kernel in index) + "\n]\n")


if __name__ == "__main__":
    main()
