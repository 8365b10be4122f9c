"""What a leaderboard's row says of its model: what it is, where to get it, and how to run it."""

from dataclasses import dataclass, field
from pathlib import Path

from hub_release.analysis.scores import ModelScores
from hub_release.artifacts.registry import Reported, load_registry
from hub_release.artifacts.release import hub_id
from hub_release.artifacts.snippets import snippet
from hub_release.artifacts.study import StudyRecord
from hub_release.space.guide import load_guide
from hub_release.space.snapshot import Snapshot

KINDS = {
    "base": "Base",
    "cx": "CX",
    "lrd": "CX + LRD",
    "merge": "Merge",
    "outside": "Given",
    "other": "Encoder",
    "baseline": "Baseline",
    "self-reported": "Self-reported",
}


@dataclass
class Profile:
    kind: str
    description: str
    corpora: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    repo_id: str | None = None
    snippet: str | None = None
    absence: str | None = None  # why there is no Hub link
    license: str | None = None
    parameters: int | None = None
    recommended: bool = False
    cautions: list[str] = field(default_factory=list)

    def locate(self, source: str | None) -> None:
        """`source` is a Hub id with an optional `@revision`, or a folder of this machine."""
        self.repo_id = hub_id(source)
        if self.repo_id:
            self.snippet = snippet("encoder", self.repo_id, str(source).partition("@")[2])
        elif source and Path(source).is_absolute():
            self.snippet, self.absence = snippet("encoder", source, None), "on this machine"
        else:
            self.absence = "not on the Hub"
        if known := load_guide().encoders.get(self.repo_id or ""):
            self.description = (
                f"{known.description} {self.description if self.kind != 'other' else ''}".strip()
            )
            self.license, self.parameters = known.license, self.parameters or known.parameters


def measured_profile(model: ModelScores, snapshot: Snapshot) -> Profile:
    if model.is_baseline:
        return Profile("baseline", load_guide().terms[model.model])
    study, source = snapshot.study, model.source
    if model.self_reported:
        profile = Profile("self-reported", "Its scores were sent in by others, and were not measured again.")
        source = source if hub_id(source) else None
    elif origin := snapshot.shipped.get(model.model):  # the paper's checkpoint of this name is another
        profile = _of_variant(model.model, origin)
        profile.description += (
            f" From the study '{origin.title}', which hub-release run {origin.name} repeats."
        )
        source = origin.base if profile.kind == "base" else None
    elif study and model.model in study.variants:
        profile, source = _of_variant(model.model, study), snapshot.models.get(model.model)
        profile.parameters = snapshot.parameters.get(model.model)
        profile.license = None if profile.kind in ("base", "outside") else study.release.license
    else:
        profile = Profile("other", "An encoder that was scored with `hub-release evaluate`.")
    counts = (result.details.get("parameters") for score in model.tasks.values() for result in score.results)
    profile.parameters = profile.parameters or min(
        (count for count in counts if isinstance(count, int) and count > 0), default=None
    )
    profile.locate(source)
    return profile


def reported_profile(name: str, reported: Reported) -> Profile:
    registry = load_registry()
    if entry := registry.models.get(name):
        profile = _of_variant(name, reported.study)
        profile.parameters = registry.parameters
        profile.locate(entry.repo_id)
        profile.absence = None if entry.repo_id else "never released"
    else:
        profile = Profile("baseline", "The paper scores it as a baseline.")
        profile.locate(
            next((repo for repo, known in load_guide().encoders.items() if known.reported_as == name), None)
        )
    printed = reported.models[name].cautions
    # The registry's doubt about a checkpoint's weights is among the printed cautions, in other words.
    profile.cautions = printed + (
        [entry.note] if entry and entry.note and not any("weights" in each for each in printed) else []
    )
    return profile


def _of_variant(name: str, study: StudyRecord) -> Profile:
    variant, terms = study.variants[name], load_guide().terms
    text = " and ".join(study.corpora[corpus].kind for corpus in variant.corpora if corpus in study.corpora)
    description = {
        "base": terms["base"],
        "cx": f"The base, pretrained further on {text} text at a constant learning rate (CX).",
        "lrd": f"The base, pretrained further on {text} text (CX), then at a decaying learning rate (LRD).",
        "merge": terms.get(name.partition("-")[0], "A merge of the weights of other models."),
        "outside": "A finished checkpoint that the study was given.",
    }[variant.kind]
    earlier = {"cx": ["base"], "lrd": [f"{name.removesuffix('lrd')}cx"]}.get(variant.kind, [])
    recommended = name == study.release.recommended
    return Profile(
        variant.kind, description, variant.corpora, variant.parents or earlier, recommended=recommended
    )
