"""The kinds of file that a home stores, and the ways of harming one."""

import random
import re
from collections import defaultdict
from enum import Enum
from pathlib import Path

from harness.harm.homes import UNBACKED, Original


class Harm(Enum):
    FLIPPED = "a flipped bit"
    CUT = "cut short"
    REMOVED = "removed"
    PUT_BACK = "put back as it was"


def kind_of(file: Path) -> str:
    """Such as `staging/KEY-N/N-N.seg`. `file` is from the home."""
    name = re.sub(r"push-\w+", "push", re.sub(r"[0-9a-f]{16}", "ID", str(file)))
    name = re.sub(r"\d+", "N", name)
    name = re.sub(r"records/N\.\w+\.", "records/N.KEY.", name)
    return re.sub(rf"/(?!{UNBACKED})[a-z]+-N/", "/KEY-N/", name)


def files_by_kind(home: Path) -> dict[str, list[Path]]:
    kinds = defaultdict(list)
    for parent in ("indexes", "staging"):
        for path in sorted((home / parent).rglob("*")):
            if path.is_file():
                kinds[kind_of(path.relative_to(home))].append(path.relative_to(home))
    return dict(kinds)


def _earlier_contents(original: Original, file: Path) -> list[bytes]:
    """What the file held before. For one that never changes, what the others of its kind held."""
    now = (original.folder / file).read_bytes()
    same = [home / file for home in original.earlier if (home / file).exists()]
    found = {path.read_bytes() for path in same} - {now}
    if not found:
        for home in original.earlier:
            alike = files_by_kind(home).get(kind_of(file), [])
            found |= {(home / path).read_bytes() for path in alike} - {now}
    return sorted(found)


def inflict(harm: Harm, file: Path, home: Path, original: Original, draw: random.Random) -> bool:
    """Harms the file in `home`, in place, and so its hard links too. Tells whether it could."""
    path = home / file
    contents = bytearray(path.read_bytes())
    if harm == Harm.REMOVED:
        path.unlink()
    elif harm == Harm.PUT_BACK:
        if not (earlier := _earlier_contents(original, file)):
            return False
        path.write_bytes(draw.choice(earlier))
    elif not contents:
        return False
    elif harm == Harm.CUT:
        path.write_bytes(contents[: draw.randrange(len(contents))])
    else:
        # Much of a SQLite file is unused zeros, where a flip would test nothing.
        used = [offset for offset, byte in enumerate(contents) if byte] or [0]
        contents[draw.choice(used)] ^= 1 << draw.randrange(8)
        path.write_bytes(contents)
    return True
