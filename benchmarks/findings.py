"""How many targets `predict` quotes, how well it orders them, and how near its answers are.

python -m benchmarks.findings --data DIR [--classifier FOLDER] [--model ASK_MODEL] [--only PART]
"""

import argparse
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score

from hub_release import load_classifier
from hub_release.predict.documents import InputDocument, Paragraph
from hub_release.predict.findings import load_findings
from hub_release.predict.inputs import read_file
from hub_release.predict.questions import DEFAULT_RERANKER, PASSAGES_PER_QUESTION, find_author, replace_author
from hub_release.predict.ranking import SearchIndex, load_ranker
from hub_release.predict.targets import quote_targets

# Model-labelled, from every sentence with a later year: each goal for emissions, energy or deforestation that
# has a deadline and a figure or a name. A sentence states the goal if it matches all of its patterns.
NET_ZERO = "net.zero|zero net"
STATED_TARGETS = {
    "Costco_Climate_Action_Plan.pdf": [
        ("39%", "2030"), ("100%", "2035"), ("30%", "2030", "refrigerant"), ("20%", "2030", "scope 3"),
    ],
    "Marks_and_Spencer_Plan_A_Update_2019.pdf": [
        ("80%", "2030"), ("90%", "2035"), ("neutrality", "2025"), ("50%", "2020"), ("60%", "2025"),
        ("30%", "2020"), ("100%", "2035"), ("80%", "2025"), (r"13\.3", "2030"), ("zero deforest", "2020"),
    ],
    "Samsung_Electronics_Sustainability_Report_2024.pdf": [
        (NET_ZERO, "2030"), (NET_ZERO, "2050"), (r"100% RE\b", "2027"), ("vehicles .*in Korea", "2027"),
        ("Korean business vehicles", "2027"), ("30%", "2030", "power use"), ("renewable", "2050", "power"),
        ("renewable", "transition target", "2025"),
    ],
    "Siemens_Sustainability_Report_2024.pdf": [
        ("55%", "2025"), ("90%", "2030"), ("30%", "2030", "scope 3"), (NET_ZERO, "2050", "value chain"),
        ("20%", "2030", "supply chain"), (NET_ZERO, "2050", "supply chain"),
        ("fleet", "2030", "electri|EVs"),
        ("assets|buildings", f"{NET_ZERO}|no net", "2030"), ("100% renewable", "2030"),
        ("efficiency by 10%", "2030"),
    ],
}  # fmt: skip
# By ClimRetrieve's name for a report.
COMPANIES = {
    "aeo": "AEO", "astrazeneca": "AstraZeneca", "at&t": "AT&T", "boeing": "Boeing", "bxp": "BXP",
    "costco": "Costco", "ctreit": "CT REIT", "deloitte": "Deloitte", "hm": "H&M",
    "jpmorgan": "JPMorgan Chase", "mastercard": "Mastercard", "mckinsey": "McKinsey", "meta": "Meta",
    "microsoft": "Microsoft", "paypal": "PayPal", "qantas": "Qantas", "riotinto": "Rio Tinto", "sony": "Sony",
    "starbucks": "Starbucks", "suncor": "Suncor", "veolia": "Veolia", "walmart": "Walmart",
}  # fmt: skip


def states_target(sentence, target_patterns):
    """Return whether the sentence matches all patterns of one of `STATED_TARGETS`."""
    return all(re.search(pattern, sentence, re.IGNORECASE) for pattern in target_patterns)


def scores_by_order(quotations, classifier):
    """Score the quotations under each way to order them. A higher score comes earlier."""
    sentences = [quotation.text for quotation in quotations]
    question = "What are the targets to reduce greenhouse gas emissions?"
    scores = {
        "predict's rule": -np.arange(len(sentences)),
        "the page": [-quotation.pages[0] for quotation in quotations],
        "the reranker": load_ranker(DEFAULT_RERANKER).logits(question, sentences),
    }
    if classifier:
        scores["the classifier"] = list(map(specific_commitment_probability, classifier.predict(sentences)))
    return scores


def specific_commitment_probability(answers):
    """Return the probability that a sentence is both a commitment and specific."""
    if "commitments" not in answers:  # the sentence is not about the climate
        return 0
    return answers["commitments"].probabilities["yes"] * answers["specificity"].probabilities["specific"]


def measure_targets_in_reports(data, classifier):
    """Print how many of each report's targets are quoted, and how well each order puts those first."""
    patterns = load_findings("climate").targets
    precisions_by_order = defaultdict(list)
    for name, targets in STATED_TARGETS.items():
        facts, parts = read_file(data / "reports" / name)
        [document] = next(parts)
        quotations = quote_targets(document, patterns)
        # A row for each quotation, and a column for each target.
        matches = np.array(
            [[states_target(quotation.text, target) for target in targets] for quotation in quotations]
        )
        states_any_target = matches.any(axis=1)
        print(
            f"{name}: {matches.any(axis=0).sum()} of {len(targets)} targets, in {len(quotations)} quotations "
            f"from {facts.pages} pages; {states_any_target.sum()} quotations state one"
        )
        for order, scores in scores_by_order(quotations, classifier).items():
            precisions_by_order[order].append(average_precision_score(states_any_target, scores))
    for order, precisions in precisions_by_order.items():
        print(f"average precision by {order}: {np.mean(precisions):.2f}, by report {np.round(precisions, 2)}")


def measure_coded_targets(data):
    """Print for how many of Net Zero Tracker's texts a sentence with the coded year is quoted."""
    patterns = load_findings("climate").targets
    table = pd.read_parquet(data / "targets/net_zero_tracker_second.parquet")
    covered = 0
    for row in table.itertuples():
        quotations = quote_targets(InputDocument([Paragraph(row.text)]), patterns)
        if any(str(row.target_year) in quotation.text for quotation in quotations):
            covered += 1
    print(f"Net Zero Tracker: a sentence with the coded year is quoted from {covered} of {len(table)} texts")


class TfidfRanker:
    """The baseline: cosine similarity of scikit-learn's TF-IDF vectors."""

    def rank(self, question, search_index, count):
        """Return up to `count` texts that share a word with the question."""
        vectorizer = TfidfVectorizer(stop_words="english")
        vectors = vectorizer.fit_transform(search_index.texts)
        scores = (vectors @ vectorizer.transform([question]).T).toarray()[:, 0]
        return [(index, False) for index in np.argsort(-scores)[:count] if scores[index]]


def discounted_gain(relevances):
    """Return the discounted cumulative gain of a ranking."""
    return sum(relevance / np.log2(rank + 1) for rank, relevance in enumerate(relevances, 1))


def score_ranker(ranker, folder):
    """Ask each query as it is written, and with the company's name. Return a row of scores for each."""
    all_passages = pd.read_parquet(folder / "passages.parquet")
    all_queries = pd.read_csv(folder / "queries.csv")
    judgments = pd.read_csv(folder / "qrels.csv").set_index(["query_id", "passage_id"]).relevance
    rank = cache(ranker.rank)  # both wordings often end as one query
    rows = []
    for report, queries in all_queries.groupby("report"):
        passages = all_passages[all_passages.report == report]
        search_index = SearchIndex(list(passages.text), "en")
        author = find_author(" ".join(passages.text))
        for query in queries.itertuples():
            ideal_gain = discounted_gain(judgments[query.query_id].nlargest(PASSAGES_PER_QUESTION))
            with_name = query.question.replace("the company", COMPANIES[report])
            for wording, question in {"as written": query.question, "with the name": with_name}.items():
                ranking = rank(replace_author(question, author), search_index, PASSAGES_PER_QUESTION)
                passage_ids = [passages.passage_id.iloc[index] for index, _ in ranking]
                relevances = [judgments.get((query.query_id, passage_id), 0) for passage_id in passage_ids]
                rows.append(
                    {
                        "wording": wording,
                        "ndcg": discounted_gain(relevances) / ideal_gain,
                        "relevant_in_five": any(relevances[:5]),
                        "first_is_strong": bool(ranking) and ranking[0][1],
                    }
                )
    return pd.DataFrame(rows)


def measure_answers(data, other_model):
    """Print each ranker's scores on ClimRetrieve, and how often its strong and weak matches are right."""
    models = ["none", DEFAULT_RERANKER, other_model] if other_model else ["none", DEFAULT_RERANKER]
    rankers = {"plain TF-IDF": TfidfRanker()} | {model: load_ranker(model) for model in models}
    for name, ranker in rankers.items():
        scores = score_ranker(ranker, data / "questions/climretrieve")
        for wording, rows in scores.groupby("wording"):
            hit_rate = rows.relevant_in_five.mean()
            print(f"{name}, {wording}: nDCG@10 {rows.ndcg.mean():.3f}, judged in five {hit_rate:.0%}")
        for is_strong, rows in scores[scores.wording == "as written"].groupby("first_is_strong"):
            strength = "strong" if is_strong else "weak"
            hit_rate = rows.relevant_in_five.mean()
            print(f"  {len(rows)} first matches are {strength}: judged in five {hit_rate:.0%}", flush=True)


def main():
    """Run both parts of the benchmark, or the part that --only names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds reports/, targets/ and questions/")
    parser.add_argument("--classifier", type=Path, help="from `train`, to try its order of the quotations")
    parser.add_argument("--model", help="another --ask-model to compare with")
    parser.add_argument("--only", choices=["targets", "answers"])
    options = parser.parse_args()
    if options.only != "answers":
        classifier = load_classifier(options.classifier) if options.classifier else None
        measure_targets_in_reports(options.data, classifier)
        measure_coded_targets(options.data)
    if options.only != "targets":
        measure_answers(options.data, options.model)


if __name__ == "__main__":
    main()
