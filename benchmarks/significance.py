"""How often the rule for "better" errs on simulated models of equal skill, and how often it finds a gain.

python -m benchmarks.significance
"""

import argparse
from dataclasses import replace

import numpy as np

from hub_release.analysis.scores import summarize
from tests.analysis.simulated import Setting

SETTINGS = {
    "1 task, 1 seed": Setting(seeds=(1, 1)),
    "1 task, 3 seeds": Setting(),
    "1 task, 10 seeds": Setting(seeds=(10, 10)),
    "1 task, 10 seeds against 3": Setting(seeds=(10, 3)),
    "5 tasks, 1 seed": Setting(seeds=(1, 1), tasks=5),
    "5 tasks, 3 seeds": Setting(tasks=5),
    "5 tasks, 10 seeds": Setting(seeds=(10, 10), tasks=5),
    "3% positive rows, 1 seed": Setting(seeds=(1, 1), shares=(0.97, 0.03), guesses=True),
    "2 classes of 1% among 4, 3 seeds": Setting(shares=(0.6, 0.38, 0.01, 0.01), guesses=True),
    "30 rows, 1 seed": Setting(seeds=(1, 1), rows=30),
    "30 rows, 3 seeds": Setting(rows=30),
    "unstable training, 2 seeds": Setting(seeds=(2, 2), luck=0.03),
    "unstable training, 1 seed": Setting(seeds=(1, 1), luck=0.03),
    "unstable training, 3 seeds": Setting(luck=0.03),
    "unstable training, 3 seeds, 5 tasks": Setting(luck=0.03, tasks=5),
}


def seed_deviation(setting: Setting) -> float:
    random, many = np.random.default_rng(0), replace(setting, seeds=(10, 10))
    return float(np.mean([summarize(many.results(random))[0].models["a"].average.sd for _ in range(10)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=1000, help="Of equal skill; a fifth as many of each gain."
    )
    trials = parser.parse_args().trials
    print(
        "| setting | seed sd | errs on average | on any task | finds +3 | finds +8 |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    for name, setting in SETTINGS.items():
        equal = setting.trials(trials)
        power = [replace(setting, gain=gain).trials(trials // 5)["better"] for gain in (0.03, 0.08)]
        shares = [equal["better"] + equal["worse"], equal["any task"], *power]
        print(
            f"| {name} | {seed_deviation(setting):.1f} |", *(f"{each:.1%} |" for each in shares), flush=True
        )
    for name in ("5 tasks, 3 seeds", "unstable training, 3 seeds"):
        wrong = SETTINGS[name].false_claims(trials // 5)
        print(
            f"A study of 20 equal models ({name}) makes a false claim in {wrong:.1%} of {trials // 5} trials."
        )


if __name__ == "__main__":
    main()
