"""Python that a reader can copy to run a model. Users' text goes in as literals."""

import json
from collections.abc import Sequence

from hub_release.artifacts.classifiers import TaskLayout
from hub_release.artifacts.models import T5_FAMILY, ModelKind

DESCRIPTIONS: dict[ModelKind, str] = {
    "masked-lm": "A masked language model",
    "classifier": "A text classifier",
    "encoder": "A text encoder",
    "other": "A transformers model",
}
_TEXT = "Your paragraph goes here."
_TEXT_PAIR = {"text": "Your question goes here?", "text_pair": "Your passage goes here."}


def encoder_snippet(
    kind: ModelKind,
    model: str,
    revision: str | None,
    example: str = "",
    is_sentence_transformer: bool = False,
    model_type: str | None = None,
) -> str:
    """Write code that runs an encoder without hub-release.

    `example` is a sentence with a mask token. Without one, a masked language model is used as an encoder.
    """
    arguments = _loading_arguments(model, revision)
    if is_sentence_transformer:
        return f"""from sentence_transformers import SentenceTransformer

print(SentenceTransformer({arguments}).encode({_literal(_TEXT)}).shape)  # one vector for the text"""
    if kind == "masked-lm" and example:
        return f"""from transformers import pipeline

fill = pipeline("fill-mask", model={arguments})
for guess in fill({_literal(example)}):
    print(guess["token_str"], round(guess["score"], 3))"""
    auto_class = "AutoModelForTextEncoding" if model_type in T5_FAMILY else "AutoModel"
    return f"""from transformers import {auto_class}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({arguments})
model = {auto_class}.from_pretrained({arguments})
states = model(**tokenizer({_literal(_TEXT)}, return_tensors="pt")).last_hidden_state
print(states.mean(dim=1).shape)  # one vector for the text"""


def labelling_snippet(classifier: str) -> str:
    """Write code that prints each task's label with hub-release, which knows when a task applies."""
    return f"""from hub_release import load_classifier

[answers] = load_classifier({_literal(classifier)}).predict([{_literal(_TEXT)}])
for task, answer in answers.items():
    print(task, answer.labels)"""


def classifier_snippet(model: str, revision: str | None, tasks: Sequence[TaskLayout]) -> str:
    """Write code that runs a classifier without hub-release."""
    setup = f"""from transformers import pipeline

classify = pipeline("text-classification", model={_loading_arguments(model, revision)})"""
    if len(tasks) > 1:
        # The pipeline's softmax would run across all tasks, so the code decides each from its own logits.
        multilabel_flags = [(task.task, task.kind == "multilabel") for task in tasks]
        return f"""{setup}
text = {_literal(_TEXT)}
answers = classify(text, top_k=None, function_to_apply="none", truncation=True)
logits = {{answer["label"]: answer["score"] for answer in answers}}
for task, is_multilabel in {multilabel_flags!r}:
    labels = [label for label in logits if label.startswith(f"{{task}}:")]
    if is_multilabel:
        print([label for label in labels if logits[label] > 0])
    else:
        print(max(labels, key=logits.get))"""
    reads_pairs = tasks and tasks[0].kind == "retrieval"
    return f"""{setup}
text = {json.dumps(_TEXT_PAIR if reads_pairs else _TEXT)}
print(classify(text, top_k=None, truncation=True))"""


def _loading_arguments(model: str, revision: str | None) -> str:
    return f"{_literal(model)}, revision={_literal(revision)}" if revision else _literal(model)


def _literal(text: str) -> str:
    """Write a Python string literal on one line."""
    return json.dumps(text, ensure_ascii=False)
