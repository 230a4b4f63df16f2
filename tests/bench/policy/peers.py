"""Prints the misses of libCacheSim's policies on a list of uses, one `NAME MISSES` a line.

The file has `ID BYTES` on each line, and an empty line between sessions. Each session starts with an empty cache.
"""

import importlib
import sys
from pathlib import Path

POLICIES = ("LRU", "S3FIFO", "Sieve", "ARC", "LIRS", "GDSF", "LHD")


def main(path: str, budget: int) -> None:
    library = importlib.import_module("libcachesim")
    misses = dict.fromkeys(POLICIES, 0)
    for session in Path(path).read_text(encoding="ascii").split("\n\n"):
        caches = {name: getattr(library, name)(cache_size=budget, hashpower=16) for name in POLICIES}
        for time, line in enumerate(session.splitlines()):
            entry, size = map(int, line.split())
            request = library.Request(obj_id=entry + 1, obj_size=size, clock_time=time)
            for name, cache in caches.items():
                misses[name] += not cache.get(request)
    for name, count in misses.items():
        print(name, count)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
