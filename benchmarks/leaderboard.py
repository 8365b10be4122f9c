"""The leaderboard with 220 models against 22, in Chromium: the server's start, the first view, and a search.

python -m benchmarks.leaderboard
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from hub_release.tasks.suites import suite_tasks
from tests.analysis.made_up import result, store

# Both scripts return the milliseconds until the browser has drawn the table.
TIME_TO_PAINT = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
TIME_TO_SEARCH = f"""async text => {{
    const box = document.querySelector("[name=q]");
    const started = performance.now();
    box.value = text;
    box.dispatchEvent(new Event("input", {{ bubbles: true }}));
    return await {TIME_TO_PAINT} - started;
}}"""
SEARCHES = {"a search that keeps half": "even", "a search that keeps all": "model"}


def store_board(folder, model_count, protocol):
    """Write the results of made-up models on the paper's tasks."""
    seeds = (1,) if protocol == "probe" else (1, 2, 3)
    for index in range(model_count):
        name = f"model-{index}-{'odd' if index % 2 else 'even'}"
        settings = {"protocol": protocol, "rows": 320, "skill": 0.6 + 0.3 * index / model_count}
        store(folder, [result(name, task, seed, **settings) for task in suite_tasks() for seed in seeds])


def measure(browser, folder, repeats):
    """Serve a folder, and return the median milliseconds of each step of a visit."""
    milliseconds = defaultdict(list)
    command = [sys.executable, "-m", "hub_release", "serve", folder]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            milliseconds["start of serve"].append(1000 * (time.monotonic() - started))
            for _ in range(repeats):
                page = browser.new_page(viewport={"width": 1280, "height": 900})
                page.goto(address)
                milliseconds["first view"].append(page.evaluate(TIME_TO_PAINT))
                for step, text in SEARCHES.items():
                    milliseconds[step].append(page.evaluate(TIME_TO_SEARCH, text))
                page.close()
        finally:
            server.terminate()
    return {step: median(times) for step, times in milliseconds.items()}


def main():
    """Print each step's time with 220 models, as a multiple of its time with 22."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=["paper", "probe"], default="paper")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    times = {}
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for model_count in (22, 220):
            folder = Path(scratch, str(model_count))
            store_board(folder, model_count, arguments.protocol)
            times[model_count] = measure(browser, folder, arguments.repeats)
    for step, few in times[22].items():
        many = times[220][step]
        print(f"{step}: {many / few:.1f}× ({many:.0f} ms against {few:.0f} ms)")


if __name__ == "__main__":
    main()
