"""How often the intervals mislead: in real runs of one model against itself, and in simulations.

python -m benchmarks.significance --results DIR   # the --out of `evaluate MODEL --seeds 7`, or eval/measured
"""

import argparse
from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path
from statistics import fmean, median

from hub_release.analysis.gaps import Pair
from hub_release.analysis.scores import Ranking, build_rankings
from hub_release.artifacts.results import load_results
from hub_release.artifacts.verdicts import Difference
from hub_release.core.bundled import bundled
from tests.analysis.simulated import Setting

FEWEST_SEEDS = 7  # which give 21 pairs
UNSTABLE_SD = 0.03  # of a fit's true accuracy, where training is unstable
SETTINGS = {
    "13 tasks, 2 folds, 1 seed": Setting(seeds=(1, 1), folds=2, tasks=13),
    "1 task, 5 folds, 1 seed": Setting(seeds=(1, 1), folds=5),
    "1 task, 2 folds, 1 seed": Setting(seeds=(1, 1), folds=2),
    "1 task, 2 folds, 3 seeds": Setting(folds=2),
    "1 task, fixed split, 2 seeds": Setting(seeds=(2, 2)),
    "1 task, fixed split, 3 seeds": Setting(),
    "1 task, fixed split, 10 seeds against 3": Setting(seeds=(10, 3)),
    "30 rows, fixed split, 3 seeds": Setting(rows=30),
}


def half_width(gap: Difference) -> float:
    """Return the ± of a gap's interval."""
    low, high = gap.interval
    return (high - low) / 2


def covers_zero(gap: Difference) -> bool:
    """Tell whether a gap's interval includes zero."""
    low, high = gap.interval
    return low <= 0 <= high


def print_false_positives(name: str, ranking: Ranking) -> None:
    """Treat each seed of one model as a model of its own, and print how often two are called different."""
    runs = [run.model_copy(update={"model": f"seed {run.seed}"}) for run in ranking.models[name].results]
    [seed_ranking] = build_rankings(runs, ranking.averaged)
    pairs = [Pair.of(seed_ranking, a, b) for a, b in combinations(seed_ranking.averages, 2)]
    average_gaps = [pair.on_average() for pair in pairs]
    kind_gaps = [gap for pair in pairs for gap in pair.by_text_kind()]
    task_gaps = [gap for pair in pairs for gap in pair.by_task()]

    verdicts = Counter(gap.verdict for gap in average_gaps)
    seed_count = len(seed_ranking.averages)
    print(f"\n{name} against itself, {seed_count} seeds and {len(pairs)} pairs. {ranking.label}.")
    print(f"  The average is called different in {sum(gap.clear for gap in average_gaps)}: {dict(verdicts)}")
    print(f"  Its median interval is ±{median(map(half_width, average_gaps)):.2f}.")
    print(f"  The median dispersion factor is {median(pair.dispersion.factor for pair in pairs):.2f}.")
    for label, gaps in [
        ("The average's", average_gaps),
        ("The kinds'", kind_gaps),
        ("The tasks'", task_gaps),
    ]:
        if gaps:
            covered = sum(map(covers_zero, gaps))
            print(f"  {label} intervals hold zero in {covered} of {len(gaps)} ({covered / len(gaps):.1%}).")
    coverage = {
        task: fmean(covers_zero(gap) for gap in task_gaps if gap.task == task) for task in ranking.averaged
    }
    worst_task = min(coverage, key=coverage.get)
    print(f"  The worst task is {worst_task}, with {coverage[worst_task]:.0%}.")


def print_neighbour_intervals(ranking: Ranking) -> None:
    """Print how wide the intervals are between encoders that are next to each other in a ranking."""
    encoders = [name for name in ranking.averages if ranking.models[name].source]
    widths = [half_width(Pair.of(ranking, a, b).on_average()) for a, b in pairwise(encoders)]
    if widths:
        print(f"\nThe gaps between {len(encoders)} neighbouring encoders. {ranking.label}.")
        print(
            f"  The median interval is ±{median(widths):.2f}, from ±{min(widths):.2f} to ±{max(widths):.2f}."
        )


def print_simulations(trials: int) -> None:
    """Print a Markdown table of each setting's false positive rate and power."""
    print("\n| simulated | calls equals different | the same, unstable | finds +3 points | finds +8 |")
    print("| --- " * 5 + "|")
    for name, setting in SETTINGS.items():
        null_verdicts = [setting.verdicts(trials), replace(setting, training_sd=UNSTABLE_SD).verdicts(trials)]
        false_positives = [verdicts["better"] + verdicts["worse"] for verdicts in null_verdicts]
        power = [replace(setting, gain=gain).verdicts(trials // 5)["better"] for gain in (0.03, 0.08)]
        print(f"| {name} |", *(f"{share:.1%} |" for share in false_positives + power), flush=True)


def main() -> None:
    """Check the intervals on a folder of real runs, and then in simulations."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--results", type=Path, default=bundled("eval/measured"), help="A folder of real runs."
    )
    parser.add_argument("--trials", type=int, default=500, help="Simulated pairs of equal skill; 0 for none.")
    arguments = parser.parse_args()
    for ranking in build_rankings(load_results(arguments.results)):
        print_neighbour_intervals(ranking)
        for name, average in ranking.averages.items():
            # On a fixed split, one seed against another has no verdict to check.
            has_folds = average.estimate.folds is not None
            if has_folds and len(average.seeds) >= FEWEST_SEEDS and not ranking.models[name].is_baseline:
                print_false_positives(name, ranking)
    if arguments.trials:
        print_simulations(arguments.trials)


if __name__ == "__main__":
    main()
