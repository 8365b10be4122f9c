"""The scores that others report for prompted language models. They are never ranked with measured ones."""

from functools import cache
from statistics import fmean

from hub_release.artifacts.verdicts import AVERAGE
from hub_release.core.bundled import bundled
from hub_release.core.settings import Record, load_settings


class ZeroShot(Record):
    """The content of `eval/reported/zero_shot.yaml`."""

    source: str
    url: str
    suite: str  # whose board they stand beside
    caution: str
    text_kinds: dict[str, list[str]]  # the data sets of each kind of text
    prompted: list[str]  # the other models were trained
    scores: dict[str, dict[str, float]]  # by model, and then by data set

    @property
    def means(self) -> dict[str, dict[str, float]]:
        """Each model's mean over all data sets and over each kind of text, the best model first."""
        means = {}
        for name, scores in self.scores.items():
            means[name] = {AVERAGE: fmean(scores.values())}
            for kind, data_sets in self.text_kinds.items():
                means[name][kind] = fmean(scores[data_set] for data_set in data_sets)
        return dict(sorted(means.items(), key=lambda pair: -pair[1][AVERAGE]))


@cache
def load_zero_shot() -> ZeroShot:
    """Read the bundled scores."""
    return load_settings(ZeroShot, bundled("eval/reported/zero_shot.yaml"))
