"""Tiny models, each written once for a worker, and one device for all of its tests."""

from functools import cache

import pytest

import checkpoints
import weft


@pytest.fixture(scope="session")
def device():
    return weft.Device("vulkan")


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Gives transformers' model of an architecture, and its folder. FOLDER.gguf is beside that."""

    @cache
    def save(name):
        folder = tmp_path_factory.mktemp("llm") / name
        model = checkpoints.write_folder(name, folder)
        checkpoints.write_gguf(model, folder.with_suffix(".gguf"))
        return model, folder

    return save
