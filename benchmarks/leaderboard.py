"""The leaderboard with 220 models against 22, in Chromium: its first view, a filter, and the server's start.

python -m benchmarks.leaderboard
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from hub_release.tasks.task import suite_tasks
from tests.analysis.made_up import result, store

# Each ends when the browser has drawn the rows on screen. Those further down follow.
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
FILTER = f"""async text => {{
    const box = document.querySelector("[name=q]"), started = performance.now();
    box.value = text;
    box.dispatchEvent(new Event("input"));
    return await {PAINTED} - started;
}}"""
ALL_ROWS = f"""async () => {{
    while (document.querySelector("tbody").ariaBusy === "true") await {PAINTED};
    return {PAINTED};
}}"""
FILTERS = {"a filter that keeps half": "even", "a filter that keeps all": "model"}


def measure(browser, folder, models, protocol, repeats):
    names = [f"model-{number}-{'odd' if number % 2 else 'even'}" for number in range(models)]
    runs = [
        result(name, task, seed, protocol=protocol, rows=320, skill=0.6 + 0.3 * place / models)
        for place, name in enumerate(names)
        for task in suite_tasks()
        for seed in ((1,) if protocol == "probe" else (1, 2, 3))
    ]
    command = [sys.executable, "-m", "hub_release", "serve", store(folder, runs)]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            times = {"start of serve": [1000 * (time.monotonic() - started)], "first view": []}
            for _ in range(repeats):
                page = browser.new_page(viewport={"width": 1280, "height": 900})
                page.goto(address)
                times["first view"].append(page.evaluate(PAINTED))
                times.setdefault("the last row", []).append(page.evaluate(ALL_ROWS))
                for name, text in FILTERS.items():
                    times.setdefault(name, []).append(page.evaluate(FILTER, text))
                    page.evaluate(ALL_ROWS)
                page.close()
        finally:
            server.terminate()
    return {name: median(each) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=["paper", "probe"], default="paper")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        few, many = (
            measure(browser, Path(scratch, str(models)), models, arguments.protocol, arguments.repeats)
            for models in (22, 220)
        )
    for name in few:
        print(f"{name}: {many[name] / few[name]:.1f}× ({many[name]:.0f} ms against {few[name]:.0f} ms)")


if __name__ == "__main__":
    main()
