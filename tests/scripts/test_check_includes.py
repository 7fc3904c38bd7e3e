from pathlib import Path

import pytest

from check_includes import violations

HEADERS = [
    "include/weft/array.h",
    "include/weft/model.h",
    "src/base/dim.h",
    "src/compiler/codegen/tile.h",
    "src/graph/ir/node.h",
    "src/onnx/model.h",
    "src/runtime/device/device.h",
]


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("src/compiler/codegen/a.cpp", '"graph/ir/node.h"', None),
        ("src/base/a.cpp", "<weft/array.h>", None),
        ("src/runtime/device/webgpu/a.cpp", "<webgpu.h>", None),
        ("src/engine/a.cpp", '"runtime/device/device.h"', None),
        ("src/base/os/a.cpp", "<unistd.h>", None),
        ("cli/a.cpp", "<weft/model.h>", None),
        ("src/graph/ir/a.cpp", "<vector>", None),
        (
            "src/runtime/a.cpp",
            '"graph/ir/node.h"',
            "a.cpp:1: src/runtime may not include src/graph",
        ),
        ("src/graph/ir/a.cpp", '"../../runtime/device/device.h"', "may not include src/runtime"),
        ("src/graph/ir/a.cpp", "<weft/model.h>", "may not include include/weft/model.h"),
        ("src/compiler/select/a.cpp", '"compiler/codegen/tile.h"', "may not include src/compiler"),
        ("src/model/a.cpp", '"onnx/model.h"', "may not include src/onnx/model.h"),
        ("src/engine/a.cpp", '"onnx/model.h"', "may not include src/onnx/model.h"),
        ("src/tools/a.cpp", '"runtime/device/device.h"', "may not include src/runtime"),
        ("cli/a.cpp", '"graph/ir/node.h"', "may not include src/graph/ir/node.h"),
        ("include/weft/a.h", '"base/dim.h"', "may not include src/base/dim.h"),
        ("src/runtime/a.cpp", "<webgpu.h>", "only src/runtime/device"),
        ("src/base/a.cpp", "<sys/stat.h>", "only src/base/os"),
        ("src/novel/a.cpp", "<vector>", "in no layer"),
    ],
)
def test_layers(tmp_path, file, include, complaint):
    for path, text in {**dict.fromkeys(HEADERS, ""), file: f"#include {include}\n"}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    found = list(violations(Path(file), tmp_path.resolve()))
    assert [complaint in line for line in found] == ([True] if complaint else [])
