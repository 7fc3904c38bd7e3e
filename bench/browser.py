"""Runs a page in headless Chromium on the machine's GPU, and collects what the page posts."""

import json
import os
import queue
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench.measurement import MeasurementError, cause_of

FLAGS = [
    "--headless",
    "--no-sandbox",  # Containers seldom allow one, and the pages are this repository's own.
    "--remote-debugging-port=0",  # Without it, headless Chromium ends once the page has loaded.
    "--enable-unsafe-webgpu",
]
GPU_FLAGS = [
    "--enable-gpu",
    "--use-angle=vulkan",
    "--enable-features=Vulkan",
    "--disable-vulkan-surface",
    "--ignore-gpu-blocklist",
    "--enable-dawn-features=vulkan_enable_f16_on_nvidia",
]
SOFTWARE_FLAGS = ["--enable-unsafe-swiftshader"]


@dataclass
class Visit:
    """What a page did. It ends by posting JSON to /report."""

    report: dict[str, Any] = field(default_factory=dict)
    posted: dict[str, bytes] = field(default_factory=dict)
    fetched: set[Path] = field(default_factory=set)
    tab_bytes: int = 0  # The peak of the tab's resident memory; zero on systems without /proc.


def find_chromium() -> str:
    found = os.environ.get("WEFT_CHROMIUM") or shutil.which("chromium")
    if not found:
        raise SystemExit("there is no chromium on the path; WEFT_CHROMIUM can name one")
    return found


def handler_for(
    folders: Mapping[str, Path], visit: Visit, reports: queue.Queue[bytes]
) -> type[SimpleHTTPRequestHandler]:
    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            prefix = max((start for start in folders if path.startswith(start)), key=len)
            self.directory = str(folders[prefix])
            file = super().translate_path(path.removeprefix(prefix))
            visit.fetched.add(Path(file))
            return file

        def end_headers(self) -> None:
            # An isolated page gets a finer clock, and onnxruntime-web its threads.
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def do_GET(self) -> None:
            """Answers range requests, as the servers that host models do."""
            file = Path(self.translate_path(self.path))
            if not file.is_file():
                self.send_error(404)
                return
            size = file.stat().st_size
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            start, end = (int(asked[1]), min(int(asked[2]) + 1, size)) if asked else (0, size)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Type", self.guess_type(file))
            self.send_header("Content-Length", str(end - start))
            self.send_header("Accept-Ranges", "bytes")
            if asked:
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
            self.end_headers()
            with file.open("rb") as stream, suppress(ConnectionError):
                self.connection.sendfile(stream, start, end - start)

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            visit.posted[self.path] = body
            self.send_response(204)
            self.end_headers()
            if self.path == "/report":
                reports.put(body)

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    return Handler


def peak_tab_bytes(browser: int) -> int:
    """Each tab is a renderer process in the browser's process group."""
    peaks = [0]
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_tab = b"--type=renderer" in (folder / "cmdline").read_bytes()
            if is_tab and os.getpgid(int(folder.name)) == browser:
                peaks += map(int, re.findall(r"VmHWM:\s*(\d+)", (folder / "status").read_text()))
    return max(peaks) * 1024


def visit(folders: Mapping[str, Path], path: str, flags: list[str], timeout_s: float) -> Visit:
    """Opens `path` in a new browser with empty caches. `folders` is by prefixes such as /dist/."""
    result = Visit()
    reports: queue.Queue[bytes] = queue.Queue()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler_for(folders, result, reports)) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}{path}"
        browser = subprocess.Popen(
            [find_chromium(), *FLAGS, *flags, f"--user-data-dir={profile}", url],
            env=os.environ | {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def report_exit() -> None:
            failure = f"the browser ended: {cause_of(browser.wait())}"
            reports.put(json.dumps({"failure": failure}).encode())

        threading.Thread(target=report_exit, daemon=True).start()
        try:
            result.report = json.loads(reports.get(timeout=timeout_s))
            result.tab_bytes = peak_tab_bytes(browser.pid)
        except queue.Empty:
            raise MeasurementError(f"no answer within {timeout_s:.0f} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            server.shutdown()
    return result
