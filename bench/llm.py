"""Times Weft and llama.cpp on the same GGUF files. docs/performance.md has the method."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bench import llm_check, random_gguf
from bench.report import table
from weft.llm import LanguageModel

PROMPT, ANSWER, SEQUENCES, REPEATS = 512, 128, 16, 3
Figures = dict[str, float]


@contextmanager
def watching_memory(figures: Figures) -> Iterator[None]:
    """Notes the peak of the card's memory, as its driver counts it. Only NVIDIA's tool is known."""
    if not shutil.which("nvidia-smi"):
        yield
        return
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    before = int(subprocess.check_output(query))
    with subprocess.Popen([*query, "--loop-ms=200"], stdout=subprocess.PIPE) as watcher:
        try:
            yield
        finally:
            watcher.terminate()
        figures["MiB"] = max(map(int, watcher.communicate()[0].split()), default=before) - before


def arrival_times(model: LanguageModel, prompt: list[int], count: int) -> list[float]:
    tokens = model.generate(prompt, max_tokens=count, temperature=0, stop_tokens=[])
    return [time.perf_counter() for _ in tokens]


def time_one_sequence(
    path: Path, device: str, depths: list[int], reference: llm_check.Reference | None
) -> Figures:
    figures: Figures = {}
    with watching_memory(figures):
        start = time.perf_counter()
        model = LanguageModel(path, device, context=max(*depths, PROMPT) + ANSWER + 1)
        figures["load, s"] = time.perf_counter() - start
        random, vocabulary = np.random.default_rng(0), model.info.vocabulary
        for depth in depths:
            prompt = random.integers(vocabulary, size=depth).tolist()
            runs = [arrival_times(model, prompt, ANSWER + 1) for _ in range(REPEATS)]
            figures[f"after {depth}"] = statistics.median(
                ANSWER / (run[-1] - run[0]) for run in runs
            )
        rates = []
        for _ in range(2 * REPEATS):
            prompt = random.integers(vocabulary, size=PROMPT).tolist()
            start = time.perf_counter()
            rates.append(PROMPT / (arrival_times(model, prompt, 1)[0] - start))
        figures["prompt"] = statistics.median(rates)
    if reference:
        figures["prompt's error, %"] = 100 * llm_check.prompt_error(model, reference)
    return figures | {"decoding's error, %": 100 * llm_check.decoding_error(model, 1)}


def time_many_sequences(path: Path, device: str) -> Figures:
    """Counts the tokens of the time in which all sequences are being generated."""
    length = ANSWER + SEQUENCES
    context = ANSWER + length
    model = LanguageModel(
        path, device, context=context, max_sequences=SEQUENCES, cache_tokens=SEQUENCES * context
    )
    random, ready, rates = np.random.default_rng(0), threading.Barrier(SEQUENCES), []

    def run(prompt: list[int]) -> list[float]:
        ready.wait()
        return arrival_times(model, prompt, length)

    with ThreadPoolExecutor(SEQUENCES) as pool:
        for _ in range(REPEATS):
            prompts = random.integers(model.info.vocabulary, size=(SEQUENCES, ANSWER)).tolist()
            times = np.array(list(pool.map(run, prompts)))
            start, end = times[:, 0].max(), times[:, -1].min()
            rates.append(((times > start) & (times <= end)).sum() / (end - start))
    error = llm_check.decoding_error(model, SEQUENCES)
    return {"together": float(statistics.median(rates)), "error together, %": 100 * error}


def time_weft(path: Path, device: str, depths: list[int], tools: Path | None) -> Figures:
    figures: Figures = {}
    reference = llm_check.ask_llama_cpp(path, tools) if tools else None
    for measure in (
        partial(time_one_sequence, depths=depths, reference=reference),
        time_many_sequences,
    ):
        with ProcessPoolExecutor(1) as process:  # Each has the card's memory to itself.
            figures |= process.submit(measure, path, device).result()
    return figures


def time_llama_cpp(path: Path, tools: Path, depths: list[int]) -> Figures:
    def run(tool: str, *flags: object) -> list[dict[str, float]]:
        command = [str(word) for word in (tools / tool, "-m", path, "-ngl", 999, *flags)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    figures: Figures = {}
    bench = partial(run, "llama-bench", "-fa", 1, "-o", "jsonl", "-r", REPEATS)
    with watching_memory(figures):
        for row in bench("-p", 0, "-n", ANSWER, "-d", ",".join(map(str, depths))):
            if not row["gpu_info"]:
                sys.exit(f"the llama.cpp in {tools} finds no GPU")
            figures[f"after {row['n_depth']}"] = float(np.median(row["samples_ts"]))
    figures["prompt"] = float(np.median(bench("-p", PROMPT, "-n", 0)[0]["samples_ts"]))
    batched = partial(run, "llama-batched-bench", "-fa", "on", "--output-format", "jsonl")
    context, twice = 2 * ANSWER * SEQUENCES, f"{SEQUENCES},{SEQUENCES}"
    rows = batched("-c", context, "-npp", ANSWER, "-ntg", ANSWER, "-npl", twice)
    return figures | {"together": max(row["speed_tg"] for row in rows)}


def model_file(folder: Path, name: str) -> Path:
    path = folder / f"{name}.gguf"
    if not path.exists():
        shape, mix = name.split(":")
        folder.mkdir(parents=True, exist_ok=True)
        random_gguf.write(path.with_suffix(".unfinished"), random_gguf.SHAPES[shape], mix)
        path.with_suffix(".unfinished").rename(path)
    return path


def log(title: str, figures: Figures) -> None:
    """At once, so that a run cut short keeps what it measured."""
    print(title, {key: round(x, 2) for key, x in figures.items()}, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench-llm", description=__doc__)
    names = [f"{shape}:{mix}" for shape in random_gguf.SHAPES for mix in random_gguf.MIXES]
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=[*names[:4], "30b-a3b:q4_k_m"])
    add("--depths", nargs="+", type=int, default=[128, 4096, 16384], help="tokens before decoding")
    add("--device", default="vulkan")
    add(
        "--llama-cpp",
        type=Path,
        metavar="FOLDER",
        help="that has its tools; else Weft runs alone",
    )
    add("--cache", type=Path, default=Path.home() / ".cache/weft/gguf", help="folder of the models")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.models:
        path = model_file(arguments.cache, name)
        own = time_weft(path, arguments.device, arguments.depths, arguments.llama_cpp)
        log(f"{name}, Weft", own)
        peer: Figures = {}
        if arguments.llama_cpp:
            peer = time_llama_cpp(path, arguments.llama_cpp, arguments.depths)
            log(f"{name}, llama.cpp", peer)
        for key, figure in own.items():
            beside = [f"{peer[key]:,.0f}", f"{figure / peer[key]:.2f}"] if key in peer else ["", ""]
            rows.append([f"{name}, {key}", f"{figure:,.{2 if figure < 10 else 0}f}", *beside])
    print(table(["Tokens a second", "Weft", "llama.cpp", "Ratio"], rows))


if __name__ == "__main__":
    main()
