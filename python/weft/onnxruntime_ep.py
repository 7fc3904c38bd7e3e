"""Weft as an execution provider of ONNX Runtime. Only `register` imports that package."""

import threading as _threading
from pathlib import Path as _Path

__all__ = ["get_ep_name", "get_ep_names", "get_library_path", "register"]

_registration = _threading.Lock()


def get_library_path() -> str:
    """The path of the provider's shared library."""
    path = _Path(__file__).with_name("libonnxruntime_providers_weft.so")
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing, as Weft was built without the headers of ONNX Runtime; "
            "install it again with WEFT_ONNXRUNTIME_INCLUDE_DIR set in CMAKE_ARGS"
        )
    return str(path)


def get_ep_name() -> str:
    """The name by which a session asks for the provider."""
    return "WeftExecutionProvider"


def get_ep_names() -> list[str]:
    """The names of all the providers in the library."""
    return [get_ep_name()]


def register() -> str:
    """Registers the provider with `onnxruntime`, unless that is done, and returns its name."""
    import onnxruntime

    name = get_ep_name()
    with _registration:
        if all(device.ep_name != name for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(name, get_library_path())
    return name
