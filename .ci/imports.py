"""Fails if the files under src/ import each other in a circle.

A name that a `mod.rs` only passes on counts as an import of the file that defines it. Tests at the
end of a file are left out.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

Module = tuple[str, ...]


def module_of(file: Path) -> Module:
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def code_of(file: Path) -> str:
    code = file.read_text().split("#[cfg(test)]\nmod tests")[0]
    return re.sub(r"//.*", "", code)


def expand(tree: str) -> Iterator[list[str]]:
    """The paths in the argument of a `use`, such as `a::{b, c::{self, D}}`."""
    prefixes: list[list[str]] = [[]]
    path: list[str] = []
    for token in re.findall(r"\bas \w+|\w+|[{},*]", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = []
        elif token in ",}":
            if path:
                yield prefixes[-1] + path
            path = []
            if token == "}":
                prefixes.pop()
        elif not token.startswith("as "):
            path.append(token)


class Crate:
    def __init__(self) -> None:
        files = (file for file in SOURCE.rglob("*.rs") if file.name != "main.rs")
        self.code = {module_of(file): code_of(file) for file in files}

    def passed_on(self, module: Module) -> list[list[str]]:
        trees = re.findall(r"^pub\S*(?: \S+\))? use ([^;]+);", self.code[module], re.MULTILINE)
        return [path for tree in trees for path in expand(tree)]

    def definer(self, start: Module, path: list[str]) -> Module | None:
        """The file that defines what `path` names in `start`. None if it is another crate's."""
        if path[0] not in ("crate", "self", "super") and (*start, path[0]) not in self.code:
            return None
        module = start
        for name in path:
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.code:
                module = (*module, name)
            elif name != "self":
                return self.definer_of_name(module, name)
        return module

    def definer_of_name(self, module: Module, name: str) -> Module | None:
        for path in self.passed_on(module):
            found = self.definer(module, path[:-1]) if path[-1] == "*" else None
            if found is not None and re.search(rf"(struct|enum|fn) {name}\b", self.code[found]):
                return found
            if path[-1] == name:
                return self.definer(module, path)
        return module

    def imports(self, module: Module) -> set[Module]:
        code = self.code[module]
        trees = re.findall(r"^\s*use ([^;]+);", code, re.MULTILINE)
        body = re.sub(r"^\s*(pub.*? )?(use [^;]+|mod \w+);", "", code, flags=re.MULTILINE)
        body = re.sub(r"pub\(in [^)]*\)|macro_rules!.*?\n}", "", body, flags=re.DOTALL)
        paths = [path for tree in trees for path in expand(tree)]
        paths += [path.split("::") for path in re.findall(r"(?<![:\w])\w+(?:::\w+)+", body)]
        paths += [
            path
            for path in self.passed_on(module)
            if re.search(rf"\b{re.escape(path[-1])}\b", body)
        ]
        found = {self.definer(module, path) for path in paths}
        return {other for other in found if other is not None and other != module}


def main() -> int:
    crate = Crate()
    graph = {module: crate.imports(module) for module in sorted(crate.code)}
    circles = 0
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            circle: list[Module] = error.args[1][::-1]
            print(" -> ".join("/".join(module) for module in circle))
            graph[circle[0]].discard(circle[1])
            circles += 1
        else:
            return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main())
