from pathlib import Path

import pytest

from check_includes import violations

HEADERS = [
    "include/weft/array.h",
    "include/weft/model.h",
    "src/base/dim.h",
    "src/ir/node.h",
    "src/device/device.h",
]


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("src/codegen/a.cpp", '"ir/node.h"', None),
        ("src/plan/a.cpp", "<weft/array.h>", None),
        ("src/device/webgpu/a.cpp", "<webgpu.h>", None),
        ("cli/a.cpp", "<weft/model.h>", None),
        ("src/ir/a.cpp", "<vector>", None),
        ("src/runtime/a.cpp", '"ir/node.h"', "a.cpp:1: src/runtime may not include src/ir/node.h"),
        ("src/ir/a.cpp", '"../device/device.h"', "may not include src/device/device.h"),
        ("src/ir/a.cpp", "<weft/model.h>", "may not include include/weft/model.h"),
        ("cli/a.cpp", '"ir/node.h"', "may not include src/ir/node.h"),
        ("include/weft/a.h", '"base/dim.h"', "may not include src/base/dim.h"),
        ("src/runtime/a.cpp", "<webgpu.h>", "only src/device"),
        ("src/novel/a.cpp", "<vector>", "in no layer"),
    ],
)
def test_layers(tmp_path, file, include, complaint):
    for path, text in {**dict.fromkeys(HEADERS, ""), file: f"#include {include}\n"}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    found = list(violations(Path(file), tmp_path.resolve()))
    assert [complaint in line for line in found] == ([True] if complaint else [])
