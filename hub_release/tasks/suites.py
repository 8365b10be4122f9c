"""The bundled suites of tasks, as eval/suites.yaml lists them."""

from functools import cache
from itertools import chain

from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError, suggest
from hub_release.core.yaml_files import read_yaml

DEFAULT_SUITE = "paper"


def suites() -> dict[str, list[str]]:
    """Return each suite's task names."""
    return {suite: list(chain.from_iterable(suite_fits(suite))) for suite in _read_suites()}


def suite_tasks(suite: str = DEFAULT_SUITE) -> list[str]:
    """Return the names under which `load_task` finds a suite's tasks, such as `climate/sentiment`."""
    if suite not in suites():
        raise InputError(f"There is no suite '{suite}'. {suggest(suite, suites())}")
    suite_versions = bundled_names(f"eval/tasks/{suite}")
    return [f"{suite}/{name}" if name in suite_versions else name for name in suites()[suite]]


def suite_fits(suite: str) -> list[list[str]]:
    """Return a suite's task names, in one list for each classifier that is fitted."""
    return list(chain.from_iterable(_read_suites()[suite].values()))


def suite_text_kinds(suite: str) -> dict[str, list[str]]:
    """Return a suite's task names by their kind of text. Empty for a suite that tells no kinds apart."""
    return {
        kind: list(chain.from_iterable(fits)) for kind, fits in _read_suites().get(suite, {}).items() if kind
    }


@cache
def _read_suites() -> dict[str, dict[str, list[list[str]]]]:
    """Return each suite's fits by their kind of text, which is "" in a suite that tells none apart."""
    fits_by_suite = {}
    for suite, definition in read_yaml(bundled("eval/suites.yaml")).items():
        fits_by_kind = definition if isinstance(definition, dict) else {"": definition}
        fits_by_suite[suite] = {
            kind: [[fit] if isinstance(fit, str) else fit for fit in fits]
            for kind, fits in fits_by_kind.items()
        }
    return fits_by_suite
