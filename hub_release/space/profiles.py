"""What a board's row says of its model: what it is, where to get it, and how to run it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.analysis.scores import ModelScores
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.registry import Reported, load_registry
from hub_release.artifacts.release import hub_id
from hub_release.artifacts.snippets import encoder_snippet, labelling_snippet
from hub_release.artifacts.study import StudyRecord
from hub_release.space.commands import command
from hub_release.space.costs import parameters_of
from hub_release.space.guide import load_guide
from hub_release.space.snapshot import Snapshot


@dataclass
class Profile:
    """A model, apart from its scores."""

    kind: str  # a variant's kind, or else other, baseline or self-reported
    description: str = ""
    label: str | None = None  # a well-known model's short name
    tagline: str | None = None  # a few words under its name
    parents: list[str] = field(default_factory=list)
    repo_id: str | None = None
    absence: str | None = None  # why there is no link to the Hub
    license: str | None = None
    parameters: int | None = None
    recommended: bool = False
    cautions: list[str] = field(default_factory=list)
    download: str | None = None  # the command that fetches a released checkpoint
    loading_snippet: str | None = None  # loads that checkpoint with transformers
    classifier: str | None = None  # a finished one, as a MODEL
    train: str | None = None  # or the command that makes one
    snippet: str | None = None  # labels a text with that classifier

    def set_source(self, source: str | None, train_options: Sequence[str] = ()) -> None:
        """Say where the weights are, a Hub id or a folder, and how to train them."""
        if not source:
            self.absence = "not on the Hub"
            return
        self.repo_id = hub_id(source)
        self.absence = None if self.repo_id else "on this machine"
        if known_model := load_guide().models.get(self.repo_id or ""):
            self.description = f"{known_model.description} {self.description}".strip()
            self.license = known_model.license
        out = re.sub(r"\W+", "-", f"classifier {Path(self.repo_id or source).name}".lower())
        self.train = command("train", source, *train_options, "--out", out, "--yes")
        self.snippet = labelling_snippet(out)

    def set_classifier(self, classifier: str) -> None:
        """Offer a finished classifier in place of the command that would train one."""
        self.classifier = classifier
        self.train = None
        self.snippet = labelling_snippet(classifier)


def measured_profile(model: ModelScores, snapshot: Snapshot, train_options: Sequence[str]) -> Profile:
    """Describe a model that hub-release scored. Its `train` command is given `train_options`."""
    name = model.model
    study = snapshot.study
    known_model = load_guide().models.get(name)
    if model.is_baseline and known_model:
        return Profile("baseline", known_model.description, known_model.label, tagline="baseline")
    if model.self_reported:
        profile = Profile("self-reported", "Its scores were sent in by others, and were not measured again.")
        profile.set_source(model.source if hub_id(model.source) else None, train_options)
    elif name in snapshot.shipped.variants:
        profile = _shipped_variant_profile(*snapshot.shipped.variants[name], train_options)
    elif study and name in study.variants:
        profile = _variant_profile(name, study)
        profile.license = None if profile.kind in ("base", "outside") else study.release.license
        profile.set_source(snapshot.models.get(name), train_options)
        if name in snapshot.classifiers:
            profile.set_classifier(_classifier_of(snapshot.models[name], study.heads.get(name, ())))
    else:
        profile = Profile("other", label=known_model.label if known_model else None)
        local_path = snapshot.paths.get(name, f"./{name}") if snapshot.folder else None
        profile.set_source(model.source or local_path, train_options)
        if snapshot.folder and name == snapshot.trained:
            profile.set_classifier(str(Path(snapshot.folder).resolve()))
    profile.parameters = snapshot.parameters.get(name) or parameters_of(model)
    return profile


def reported_profile(name: str, reported: Reported) -> Profile:
    """Describe a model of the paper's tables."""
    registry = load_registry()
    cautions = reported.models[name].cautions
    if name not in registry.models:
        profile = Profile("baseline", tagline="baseline", cautions=cautions)
        for repo_id, known_model in load_guide().models.items():
            if known_model.reported_as == name:
                profile.label = known_model.label
                profile.set_source(repo_id)
        return profile
    checkpoint = registry.models[name]
    profile = _variant_profile(name, reported.study)
    profile.tagline = checkpoint.description
    profile.parameters = registry.parameters
    profile.cautions = (
        [*cautions, checkpoint.note] if checkpoint.note and checkpoint.note not in cautions else cautions
    )
    if checkpoint.repo_id:
        profile.set_source(checkpoint.repo_id)
        profile.download = command("download", name)
        profile.loading_snippet = encoder_snippet(
            "masked-lm", checkpoint.repo_id, None, reported.study.release.example
        )
    else:
        profile.absence = "never released"
    return profile


def _classifier_of(source: str, heads: Sequence[str]) -> str:
    """Return the MODEL of a variant's classifier. The variant's own source stands for several."""
    if len(heads) != 1:
        return source
    if repo_id := hub_id(source):
        return f"{repo_id}-{heads[0]}{source.removeprefix(repo_id)}"  # the revision stays at the end
    checkpoint = Path(source)
    return str(Layout(checkpoint.parents[1]).heads(checkpoint.name) / heads[0])


def _shipped_variant_profile(name: str, study: StudyRecord, train_options: Sequence[str]) -> Profile:
    """Describe a shipped study's variant, whose weights do not ship."""
    profile = _variant_profile(name, study)
    profile.parents = [study.qualified_name(parent) for parent in profile.parents]
    if profile.kind == "base":
        profile.set_source(study.base, train_options)
    else:
        run = command("run", study.name, *(["--extras"] if study.variants[name].extra else []))
        profile.description += f" It is no checkpoint of the paper. To make it, use {run}."
    return profile


def _variant_profile(name: str, study: StudyRecord) -> Profile:
    """Describe a variant by how its study made it."""
    variant = study.variants[name]
    terms = load_guide().terms
    kinds = " and ".join(study.corpora[corpus].kind for corpus in variant.corpora if corpus in study.corpora)
    description = {
        "base": terms["base"],
        "cx": f"The base, pretrained further on {kinds} text at a constant learning rate (CX).",
        "lrd": f"The base, pretrained further on {kinds} text (CX), then at a decaying learning rate (LRD).",
        "merge": terms.get(name.partition("-")[0], "A merge of the weights of other models."),
        "outside": "A finished checkpoint that the study was given.",
    }[variant.kind]
    if variant.replicate_of:
        description += f" It repeats {variant.replicate_of} under another pretraining seed."
    is_recommended = name == study.release.recommended
    return Profile(variant.kind, description, parents=variant.parents, recommended=is_recommended)
