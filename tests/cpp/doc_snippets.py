"""Joins the C++ snippets of the README and docs/ into one program, which takes a page's path.

docs/development.md has the rules that snippets follow.
"""

import re
from dataclasses import dataclass
from pathlib import Path

SNIPPET = re.compile(r"^```cpp\n(?P<shown>.*?)^```$|^<!-- cpp\s(?P<hidden>.*?)-->", re.M | re.S)
INCLUDE = re.compile(r"^#include .*$", re.M)


@dataclass
class Snippet:
    page: str
    line: int
    text: str

    def is_program(self) -> bool:
        return "int main()" in self.text

    def code(self) -> str:
        """Without its includes. The compiler's errors name the line of the page."""
        return f'#line {self.line} "{self.page}"\n{INCLUDE.sub("", self.text)}\n'


def snippets_by_page(root: Path) -> dict[str, list[Snippet]]:
    pages: dict[str, list[Snippet]] = {}
    for path in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        page, text = path.relative_to(root).as_posix(), path.read_text()
        for match in SNIPPET.finditer(text):
            part = "shown" if match["shown"] is not None else "hidden"
            line = text.count("\n", 0, match.start(part)) + 1
            pages.setdefault(page, []).append(Snippet(page, line, match[part]))
    return pages


def translation_unit(root: Path) -> str:
    includes = ["#include <weft/weft.h>", "#include <iostream>"]
    programs: list[str] = []
    branches = []
    for page, snippets in snippets_by_page(root).items():
        body = ""
        for snippet in reversed(snippets):
            includes += INCLUDE.findall(snippet.text)
            if snippet.is_program():
                name = f"program{len(programs)}"
                code = snippet.code().replace("int main()", "void main()")
                programs.append(f"namespace {name} {{\n{code}}}\n")
                body = f"{name}::main();\n{body}"
            else:
                body = f"{{\n{snippet.code()}{body}}}\n"
        branches.append(f'if (page == "{page}") {{\n{body}return 0;\n}}\n')
    return "\n".join(
        [
            *dict.fromkeys(includes),
            *programs,
            "int main(int, char** argv) {",
            "using namespace weft;",
            "const std::string page = argv[1];",
            *branches,
            "return 2;\n}\n",
        ]
    )
