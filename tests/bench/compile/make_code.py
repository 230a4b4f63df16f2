#!/usr/bin/env python3
"""Compiles the GLSL in workloads/ with Mesa's ACO, into the RDNA code in code/ that the compile benchmarks read.

It uses the demo title's tools, and needs what tests/title/generate.py needs.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "title"))
import generate as title


def sources() -> dict[str, str]:
    """Each workload by name. One of 40,000 instructions goes through ten times the items of its 4,000."""
    texts = {}
    for path in sorted(HERE.glob("workloads/*.comp")):
        text = re.sub(r'#include "(.*)"', lambda found: (HERE / "workloads" / found[1]).read_text(), path.read_text())
        texts[path.stem] = text
        if path.stem.endswith("_4000"):
            items = sum(int(count) for count in re.findall(r"X(\d+)\(\d+\)", text))
            calls = " ".join(f"X4({first})" for first in range(0, 10 * items, 4))
            texts[path.stem + "0"] = re.sub(r"X16\(0\).*", calls, text).replace("[64]", "[640]")
    return texts


def compile_one(driver: Path, work: Path, name: str, text: str) -> dict[str, object]:
    source, spirv = work / "source.comp", work / "source.spv"
    source.write_text(text)
    title.run("glslangValidator", "--target-env", "vulkan1.1", "-o", spirv, source)
    radv = title.environment("radeon", RADV_FORCE_FAMILY="navi10", RADV_DEBUG="nocache")
    dump = json.loads(title.run(driver, "compile", spirv, 64, work, env=radv))
    (HERE / "code" / f"{name}.bin").write_bytes((work / "code.bin").read_bytes())
    registers = title.parse_registers(dump["pm4"])
    # ACO lists a run of equal instructions as the first and "(then repeated N times)".
    lines = re.findall(r"^\t(?:\(then repeated (\d+))?", (work / "code.s").read_text(), re.MULTILINE)
    return {
        "name": name,
        "instructions": sum(int(repeats or 1) for repeats in lines),
        **{register: registers[register] for register in ("x", "rsrc1", "rsrc2")},
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        driver = Path(folder) / "driver"
        title.run("cc", "-O1", "-o", driver, title.HERE / "driver.c", "-lvulkan")
        index = [compile_one(driver, Path(folder), name, text) for name, text in sources().items()]
    (HERE / "code/index.json").write_text(json.dumps(index, indent=1) + "\n")


if __name__ == "__main__":
    main()
