"""Times a GGUF model in Chromium, on Weft and on wllama: loading, a prompt, and greedy decoding.

`./dev bench-web llm FILE` first builds the package and installs wllama.
"""

import argparse
import json
import sys
from pathlib import Path
from urllib.parse import quote

from bench import browser
from bench.measurement import REPOSITORY, Measurement, MeasurementError
from bench.report import table

PAGE = REPOSITORY / "web/bench"
FOLDERS = {
    "/": PAGE,
    "/dist/": REPOSITORY / "web/dist",
    "/@huggingface/": REPOSITORY / "web/node_modules/@huggingface",
    "/wllama/": PAGE / "node_modules/@wllama/wllama/esm",
}
# As in web/bench/llm.js.
CONTESTANTS = ["weft", "weft-f32", "wllama", "wllama-no-flash", "wllama-cpu"]
DEFAULT_CONTESTANTS = ["weft", "wllama", "wllama-no-flash"]
COLUMNS = {"load_s": "Load, s", "prompt_rate": "Prompt, tokens/s", "decoding_rate": "Decoding"}


def measure(contestant: str, arguments: argparse.Namespace) -> Measurement:
    file = arguments.file.absolute()
    job = {
        "contestant": contestant,
        "url": f"/model/{quote(file.name)}",
        "promptTokens": arguments.prompt_tokens,
        "steps": arguments.tokens,
        "runs": arguments.runs,
    }
    try:
        visit = browser.visit(
            {**FOLDERS, "/model/": file.parent},
            f"/llm.html#{quote(json.dumps(job))}",
            browser.SOFTWARE_FLAGS if arguments.software else browser.GPU_FLAGS,
            arguments.timeout,
        )
    except MeasurementError as error:
        return {"failure": str(error)}
    return visit.report | {"tab_bytes": visit.tab_bytes}


def row(contestant: str, measurement: Measurement) -> list[str]:
    figures = [f"{measurement[key]:.1f}" for key in COLUMNS]
    tab = f"{measurement['tab_bytes'] / 1e6:.0f}"
    return [contestant, *figures, tab, measurement["device"]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench-web llm", description=__doc__)
    add = parser.add_argument
    add("file", type=Path, help="a .gguf file")
    add("--only", nargs="+", choices=CONTESTANTS, default=DEFAULT_CONTESTANTS, help="who is timed")
    add("--prompt-tokens", type=int, default=128)
    add("--tokens", type=int, default=128, help="decoding steps after the prompt")
    add("--runs", type=int, default=3, help="timed runs after a warm-up, whose median counts")
    add("--timeout", type=float, default=120, help="seconds for one contestant")
    add("--software", action="store_true", help="use SwiftShader, to try the benchmark itself")
    add("--output", type=Path, help="a JSON file for all measurements")
    arguments = parser.parse_args()
    if min(arguments.prompt_tokens, arguments.tokens, arguments.runs) < 1:
        parser.error("--prompt-tokens, --tokens and --runs must be positive")
    for needed in (arguments.file, *FOLDERS.values()):
        if not needed.exists():
            parser.error(f"{needed} is missing")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    results: dict[str, Measurement] = {}
    for contestant in arguments.only:
        results[contestant] = measure(contestant, arguments)
        print(f"{contestant}: {json.dumps(results[contestant])}", file=sys.stderr)
    if arguments.output:
        arguments.output.write_text(json.dumps(results, indent=1))
    failed = [name for name, measurement in results.items() if "failure" in measurement]
    rows = [row(name, measurement) for name, measurement in results.items() if name not in failed]
    print(table(["", *COLUMNS.values(), "Tab, MB", "Device"], rows))
    return any(name.startswith("weft") for name in failed)


if __name__ == "__main__":
    sys.exit(main())
