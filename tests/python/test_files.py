"""Files that change under a loaded model, shards, and errors that name the file."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import weft

ROWS, WIDTH = 1 << 15, 64  # 8 MiB of weights: a small file is read at once.
PICTURE = Path(__file__).parents[1] / "formats/data/rgba.png"


def save_lookup(folder, seed, *, external=False, count="2", rows=ROWS):
    table = np.random.default_rng(seed).random((rows, WIDTH), np.float32)
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 18]>
        lookup (int64[{count}] ids) => (float[{count}, {WIDTH}] y) {{ y = Gather(table, ids) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=external, location="m.data")
    return table


def copy_keeping_the_time(new, old):
    before = old.stat()
    shutil.copyfile(new, old)
    os.utime(old, ns=(before.st_atime_ns, before.st_mtime_ns))


IN_PLACE = {
    "copy": shutil.copyfile,
    "copy with the old time": copy_keeping_the_time,
    "truncate": lambda _, old: os.truncate(old, 0),
}
HARMLESS = {
    "replace": os.replace,
    "delete": lambda _, old: old.unlink(),
    "rename": lambda _, old: old.rename(old.with_name("moved")),
    "chmod": lambda _, old: old.chmod(0o400),
}


@pytest.mark.parametrize("file", ["m.onnx", "m.data"])
@pytest.mark.parametrize("change", [*IN_PLACE, *HARMLESS])
def test_a_model_never_mixes_two_versions(device, tmp_path, file, change):
    table = save_lookup(tmp_path / "old", 1, external=file == "m.data", count="n")
    save_lookup(tmp_path / "new", 2, external=file == "m.data", count="n")
    used, unused = (weft.Model(tmp_path / "old/m.onnx") for _ in range(2))
    used.run({"ids": [0, 1]})

    (IN_PLACE | HARMLESS)[change](tmp_path / "new" / file, tmp_path / "old" / file)

    ids = np.arange(100) * 300  # Another class of shapes, which is compiled now.
    assert_array_equal(used.run({"ids": ids})["y"], table[ids])
    if change in HARMLESS:
        assert_array_equal(unused.run({"ids": ids})["y"], table[ids])
    else:
        with pytest.raises(ValueError, match=f"{file}: it has changed since it was opened"):
            unused.run({"ids": ids})


def test_a_small_model_outlives_its_file(device, tmp_path):
    table = save_lookup(tmp_path, 1, external=True, count="n", rows=100)
    model = weft.Model(tmp_path / "m.onnx")
    for file in tmp_path.iterdir():
        os.truncate(file, 0)
    assert_array_equal(model.run({"ids": [99]})["y"], table[[99]])


def test_weights_pass_to_a_gpu_without_staying_on_the_host(tmp_path, run_script):
    save_lookup(tmp_path, 1, rows=8 * ROWS)
    child = run_script(
        """
        import sys, weft
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        device = weft.Device("vulkan")
        weft.Model(sys.argv[1], device).run({"ids": [0, 1]})
        device.trim()
        before = resident()
        model = weft.Model(sys.argv[1], device)
        device.trim()
        on_host = 0 if device.info.is_hardware else device.memory.current_bytes
        print(resident() - before - on_host)
        """,
        tmp_path / "m.onnx",
    )
    assert int(child.stdout) < (tmp_path / "m.onnx").stat().st_size / 2, child.stderr


def test_a_module_loads_from_shards(tmp_path):
    saved, loaded = (weft.nn.Linear(3, 2, device="cpu") for _ in range(2))
    for name, tensor in saved.state().items():
        weft.save_safetensors(tmp_path / name, {name: np.asarray(tensor)})
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {name: name for name in saved.state()}}))
    loaded.load(index)
    assert_array_equal(loaded.weight, saved.weight)
    assert_array_equal(loaded.bias, saved.bias)


def test_a_transparent_picture_is_laid_over_a_background():
    rgba = weft.load_image(PICTURE, channels=4)
    inked = rgba[:3] * rgba[3]
    with pytest.warns(Warning, match="laid over white"):
        assert_allclose(weft.load_image(PICTURE), inked + 1 - rgba[3], atol=1e-6)
    assert_allclose(weft.load_image(PICTURE, background=0), inked, atol=1e-6)


def test_a_result_that_is_too_large_is_named_with_its_file(device, make_model):
    path = make_model("""wide (float[1] x) => (float[n, m] picture)
    <int64[2] size = {65536, 32767}> {
        picture = Expand(x, size)
    }""")
    with pytest.raises(NotImplementedError, match=r"wide\.onnx: tensor 'picture': "):
        weft.Model(path).run({"x": [1]})


@pytest.mark.parametrize("culprit", ["x", "table"])
def test_an_input_or_a_weight_that_is_too_large_is_named_with_its_file(tmp_path, culprit):
    count = (64 << 20) // 4 + 1  # OpenGL ES guarantees a texture of 64 MiB.
    values = {"x": np.ones(2, np.float32), "table": np.arange(2, dtype=np.float32)}
    values[culprit] = np.arange(count, dtype=np.float32)
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        pick (float[n] x, int64[1] at) => (float[1] y) {
            a = Gather(x, at)
            b = Gather(table, at)
            y = Add(a, b)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(values["table"], "table"))
    onnx.save(model, tmp_path / "pick.onnx")
    loaded = weft.Model(tmp_path / "pick.onnx", weft.Device("gl", full_limits=False))
    with pytest.raises(NotImplementedError, match=rf"pick\.onnx: tensor '{culprit}': "):
        loaded.run({"x": values["x"], "at": [1]})
