"""Scores `fast` on a hard table of 2,000 short texts, with more and more steps.

python -m benchmarks.small_table linkages.csv [--model MODEL] [--min-steps N]

The table is Climate Watch's links between national pledges and development goals.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas

from hub_release import evaluate_models

TRAINING_ROWS = 2000  # the rest are test rows
MAX_WORDS = 16
GOALS = 11  # the commonest; the others have too few rows for a steady F1


def short_pledges(path):
    """Return the short pledges that have one goal, shuffled."""
    table = pandas.read_csv(path).rename(columns={"ndc_text": "text", "goal": "label"})[["text", "label"]]
    table["text"] = table.text.str.strip()
    table = table.dropna().drop_duplicates()
    table = table.drop_duplicates("text", keep=False)  # a text that is still repeated has several goals
    table = table[table.label.isin(table.label.value_counts().index[:GOALS])]
    return table[table.text.str.split().str.len() <= MAX_WORDS].sample(frac=1, random_state=0)


def main():
    """Print one line of JSON for each number of steps."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", default="distilbert/distilroberta-base")
    parser.add_argument("--min-steps", type=int, action="append")
    options = parser.parse_args()
    table = short_pledges(options.table)
    for min_steps in options.min_steps or (120, 1000):
        with tempfile.TemporaryDirectory() as work:
            protocol = Path(work, "steps.yaml")
            protocol.write_text(f"{{extends: fast, min_steps: {min_steps}}}")
            result, _majority, tfidf = evaluate_models(
                [options.model],
                work,
                tasks=table[:TRAINING_ROWS],
                test=table[TRAINING_ROWS:],
                protocol=protocol,
                seeds=1,
                yes=True,
            )
        scores = {"score": round(result.score, 1), "tfidf": round(tfidf.score, 1)}
        costs = {"rows": result.data.rows, "cpu_seconds": result.details["cpu_seconds"]}
        print(json.dumps({"min_steps": min_steps} | scores | costs), flush=True)


if __name__ == "__main__":
    main()
