"""Checks a study's pre-specified questions before any work starts."""

from collections.abc import Collection, Sequence

from hub_release.artifacts.study import Question
from hub_release.artifacts.verdicts import AVERAGE
from hub_release.core.errors import suggest
from hub_release.tasks.suites import suite_text_kinds
from hub_release.tasks.task import Task


def find_question_problem(question: Question, models: Collection[str], tasks: Sequence[Task]) -> str | None:
    """Say why these models and tasks cannot answer a question, in words that follow "question 1"."""
    if not tasks:
        return "needs scores. List tasks under 'evaluate.tasks', or remove the question."
    for name in (question.model, question.against):
        if name not in models:
            return f"names '{name}', which the study does not score. {suggest(name, models)}"
    if question.model == question.against:
        return f"compares '{question.model}' with itself. Name another model under 'against'."
    if isinstance(question.tasks, str):
        averages = [AVERAGE, *_scored_text_kinds(tasks)]
        if question.tasks not in averages:
            return f"has 'tasks: {question.tasks}'. Give a list of tasks, or one of: {', '.join(averages)}."
        return None
    task_names = [task.name for task in tasks]
    for name in question.tasks:
        if name not in task_names:
            return f"names the task '{name}', which the study does not score. {suggest(name, task_names)}"
    if len(set(question.tasks)) < len(question.tasks):
        return "names a task twice. Remove one."
    return None


def _scored_text_kinds(tasks: Sequence[Task]) -> list[str]:
    """List the kinds of text, such as `policy`, whose tasks are all scored. Only a suite has kinds."""
    suite = tasks[0].suite
    if suite is None or any(task.suite != suite for task in tasks):
        return []
    task_names = {task.name for task in tasks}
    return [kind for kind, members in suite_text_kinds(suite).items() if task_names >= set(members)]
