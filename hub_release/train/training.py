"""Fine-tunes one classifier on the pooled examples, calibrates it, scores it and saves it."""

import time
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.heads import CLASSIFIER, Classifier, TrainedTask
from hub_release.artifacts.results import Result
from hub_release.artifacts.significance import score_interval
from hub_release.core.files import write_atomically
from hub_release.core.progress import say
from hub_release.encoder.classifier import divide_logits, save_classifier
from hub_release.encoder.engine import Engine
from hub_release.encoder.loss import UNLABELLED, TaskLoss
from hub_release.encoder.tokens import Tokens, token_count
from hub_release.harness.baselines import baseline_logits
from hub_release.harness.finetune import classifier_for, fit
from hub_release.harness.mistakes import ERRORS, class_scores, write_errors
from hub_release.harness.runs import Outcome, Run
from hub_release.train.calibration import fit_temperature
from hub_release.train.examples import Part
from hub_release.train.job import Job


class Training:
    """What it finishes is kept in `work`, where a later attempt at the same job finds it."""

    def __init__(self, job: Job, work: Path) -> None:
        self.job, self.parts, self.folds = job, job.examples.parts, job.examples.folds
        self.work = work / job.fingerprint[:16]
        self.tasks = [part.data.task for part in self.parts]
        self.tokenizer = job.model.tokenizer(job.protocol.max_length)
        self.docs = self.tokenizer(job.examples.inputs)
        ends = np.cumsum([len(task.labels) for task in self.tasks]).tolist()
        self.columns = [
            slice(end - len(task.labels), end) for task, end in zip(self.tasks, ends, strict=True)
        ]
        self.trained = self.folds >= 0 if job.folds else self.folds != 0  # by the classifier that is saved

    def estimate_seconds(self) -> float:
        job = self.job
        engine = Engine(classifier_for(job.model, self.tasks, job.protocol, job.seed), job.model.runtime)
        fits = [self.folds != fold for fold in range(job.folds or 0) if not self._fold_file(fold).is_file()]
        trained = sum(
            job.protocol.epochs_for(chosen.sum()) * token_count(self._docs(chosen))
            for chosen in [*fits, self.trained]
        )
        tested = self.tokenizer(list({row for part in self.parts for row in part.data.test.inputs}))
        return trained * engine.seconds_per_token(True) + token_count(tested) * engine.seconds_per_token(
            False
        )

    def run(self, folder: Path) -> Classifier:
        """Write the checkpoint, its records and errors.csv into `folder`."""
        job, started = self.job, time.monotonic()
        unseen = np.zeros((len(self.docs), self.columns[-1].stop), np.float32)  # logits of held-out examples
        for fold in range(job.folds or 0):
            unseen[self.folds == fold] = self._fold_logits(fold)
        engine = self._fit(self.trained, "classifier")
        if not job.folds:
            unseen[~self.trained] = engine.classify(self._docs(~self.trained))
        calibrated = (
            self._calibrate(part, unseen[:, own]) for part, own in zip(self.parts, self.columns, strict=True)
        )
        temperatures, validation_scores = zip(*calibrated, strict=True)
        divisors = np.repeat(temperatures, [len(task.labels) for task in self.tasks])
        divide_logits(engine.model, divisors)

        results = self._results(engine.model, unseen / divisors)
        record = Classifier(
            fingerprint=job.fingerprint,
            model=job.model.name,
            source=job.model.source,
            folds=job.folds,
            tasks=list(map(self._record, self.parts, results, temperatures, validation_scores)),
            environment=results[0].environment | engine.description,
            seconds=round(time.monotonic() - started, 1),
        )
        save_classifier(engine.model, self.tokenizer, folder)
        write_errors(folder / ERRORS, zip(results, (part.data.test for part in self.parts), strict=True))
        record.write(folder / CLASSIFIER)
        return record

    def _calibrate(self, part: Part, unseen: np.ndarray) -> tuple[float, float | None]:
        """The task's temperature, and its score on the held-out examples that gave it."""
        own = np.flatnonzero(bool(self.job.folds) | ~self.trained[part.examples]).tolist()
        task, labels, logits = part.data.task, part.rows.take(own).labels, unseen[part.examples[own]]
        score = task.score(labels, task.rules.decide(logits)) if task.can_score(labels) else None
        return fit_temperature(task, logits, labels), score

    def _docs(self, chosen: np.ndarray) -> list[Tokens]:
        return [self.docs[index] for index in np.flatnonzero(chosen)]

    def _fit(self, chosen: np.ndarray, name: str) -> Engine:
        job, docs = self.job, self._docs(chosen)
        losses, targets = [], []
        for part in self.parts:
            labels = np.asarray(part.rows.labels)
            taught = labels[chosen[part.examples]].tolist()
            losses.append(TaskLoss.weighted(part.data.task, taught, job.protocol.class_weight_power))
            targets.append(np.full((len(self.docs), losses[-1].target_columns), UNLABELLED))
            targets[-1][part.examples] = labels.reshape(len(labels), -1)
        classifier = classifier_for(job.model, self.tasks, job.protocol, job.seed)
        job.model.check_unchanged()
        engine = Engine(classifier, job.model.runtime, job.protocol.epochs_for(len(docs)) * token_count(docs))
        state = self.work / f"{name}.pt"
        fit(engine, job.protocol, losses, docs, np.hstack(targets)[chosen].tolist(), job.seed, state, name)
        return engine

    def _fold_file(self, fold: int) -> Path:
        return self.work / f"fold-{fold + 1}.npy"

    def _fold_logits(self, fold: int) -> np.ndarray:
        """Of the fold's examples, from a classifier that was trained on the other folds."""
        file = self._fold_file(fold)
        if not file.is_file():
            say(f"Fold {fold + 1} of {self.job.folds}")
            content = BytesIO()
            np.save(
                content, self._fit(self.folds != fold, file.stem).classify(self._docs(self.folds == fold))
            )
            write_atomically(file, content.getvalue())
            file.with_suffix(".pt").unlink(missing_ok=True)
        return np.load(file)

    def _results(self, classifier: Any, unseen: np.ndarray) -> list[Result]:
        """Test rows go through the saved weights in fp32, so that stock transformers gives the same."""
        engine = Engine(classifier, self.job.model.runtime.repeatable())
        tests = [part.data.test.inputs for part in self.parts if not part.cross_validated]
        inputs = list(dict.fromkeys(row for rows in tests for row in rows))
        known = dict(zip(inputs, engine.classify(self.tokenizer(inputs)), strict=True))
        results = []
        for part, columns in zip(self.parts, self.columns, strict=True):
            task, test = part.data.task, part.data.test
            logits = (
                unseen[part.examples]
                if part.cross_validated
                else np.stack([known[row] for row in test.inputs])
            )
            predictions, confidence = (
                task.rules.decide(logits[:, columns]),
                task.rules.confidence(logits[:, columns]),
            )
            score = task.score(test.labels, predictions)
            results.append(self._run(part).result(Outcome(predictions, score, None, 0, confidence)))
        return results

    def _run(self, part: Part) -> Run:
        return Run(self.job.model, part.data, self.job.protocol, self.job.seed, self.job.demo)

    def _record(
        self, part: Part, result: Result, temperature: float, validation: float | None
    ) -> TrainedTask:
        low, high = score_interval([result])
        baseline = self._tfidf_score(part)
        warnings = [f"{result.task}: it gives every row the same answer."] * result.is_constant
        warnings += [f"{result.task}: it does not beat TF-IDF."] * (result.score <= baseline)
        return TrainedTask(
            **dict(self._run(part).head_record(result.score, self.tokenizer.max_length)),
            low=low,
            high=high,
            baseline=baseline,
            validation_score=validation,
            cross_validated=part.cross_validated,
            temperature=temperature,
            classes=class_scores(result),
            warnings=warnings,
        )

    def _tfidf_score(self, part: Part) -> float:
        """Trained and scored on the same rows as the classifier."""
        task, test = part.data.task, part.data.test
        if not part.cross_validated:
            return task.score(
                test.labels, task.rules.decide(baseline_logits("tfidf", task, part.data.train, test.inputs))
            )
        logits, folds = np.zeros((len(test), len(task.labels))), self.folds[part.examples]
        for fold in np.unique(folds):
            seen, unseen = (
                test.take(np.flatnonzero(side).tolist()) for side in (folds != fold, folds == fold)
            )
            logits[folds == fold] = baseline_logits("tfidf", task, seen, unseen.inputs)
        return task.score(test.labels, task.rules.decide(logits))
