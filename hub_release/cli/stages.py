"""The commands `curate`, `synthesize`, `pretrain` and `merge`, which each run one stage without a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_table
from hub_release.core.errors import InputError, suggest

if TYPE_CHECKING:
    from hub_release.corpus.datasheet import DataSheet

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="The folder to write the corpus to.")]
Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task",
        metavar="NAME|FILE",
        help="Remove this task's texts, in place of the suites paper and climate. Repeatable.",
    ),
]
Decontaminate = Annotated[bool, typer.Option(help="Remove text that occurs in benchmark tasks.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Filter in at most this many processes.")]
SettingsFile = Annotated[
    Path | None,
    typer.Option("--settings", help="A YAML file of further settings, with the keys of a study's corpus."),
]


@app.command(rich_help_panel="Single steps")
def curate(  # noqa: PLR0913
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="INPUT...", help="Documents, tables, or folders of them."),
    ] = None,
    *,
    out: Out,
    kind: Annotated[
        Literal["academic", "web", "synthetic", "corporate"] | None,
        typer.Option(help="The kind of text, which sets the default filters. Default: academic."),
    ] = None,
    data: options.Data = None,
    dataset: Annotated[str | None, typer.Option(help="A Hub dataset to stream, instead of INPUT.")] = None,
    text_column: Annotated[
        list[str] | None, typer.Option(help="A table's column of texts. Repeatable.")
    ] = None,
    keywords: Annotated[
        str | None, typer.Option(help="Filter by keywords: a bundled list, a file, or 'none'.")
    ] = None,
    keyword_rule: Annotated[
        Literal["any", "weighted"] | None,
        typer.Option(help="any needs one keyword. weighted needs one strong or two weak ones."),
    ] = None,
    language: Annotated[str | None, typer.Option(help="The language to keep, or 'any'. Default: en.")] = None,
    min_tokens: Annotated[
        int | None, typer.Option(help="Drop shorter documents. Default: 200 if academic, else 0.")
    ] = None,
    max_documents: Annotated[int | None, typer.Option(help="Stop once this many documents are kept.")] = None,
    sample_seed: Annotated[
        int | None, typer.Option(help="The seed for sampling --dataset. Default: 17.")
    ] = None,
    tasks: Tasks = None,
    decontaminate: Decontaminate = True,
    workers: Workers = None,
    settings: SettingsFile = None,
    as_json: options.Json = False,
) -> None:
    """Clean, filter, deduplicate and decontaminate documents into a corpus."""
    from hub_release.study.standalone import curate_corpus

    keys = _override(
        _read_settings_file(settings),
        kind=kind,
        dataset=dataset,
        text_columns=text_column,
        keywords=keywords,
        keyword_rule=keyword_rule,
        language=language,
        min_tokens=min_tokens,
        max_documents=max_documents,
        sample_seed=sample_seed,
    )
    if bool(inputs) == bool(keys.get("dataset")):
        raise InputError("Give either INPUT (files and folders) or --dataset.")
    sheet = curate_corpus(
        inputs or [],
        out,
        data=data,
        tasks=_decontamination_tasks(tasks, decontaminate),
        workers=workers,
        **keys,
    )
    _print_datasheet(sheet, out, as_json)


@app.command(rich_help_panel="Single steps")
def synthesize(  # noqa: PLR0913
    corpus: Annotated[Path, typer.Argument(help="The --out of `curate`, to take excerpts from.")],
    *,
    out: Out,
    model: Annotated[str | None, typer.Option(help="The model that writes, as the server names it.")] = None,
    url: Annotated[
        str | None,
        typer.Option(help="An OpenAI-compatible server's /v1 address. Default: start vLLM."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="How many excerpts to prompt with. Default: 6785.")
    ] = None,
    prompts: Annotated[
        str | None, typer.Option(help="The prompts' file, or a bundled name. Default: paper.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The most tokens in a reply. Default: 1024.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Requests to send at once. Default: 64.")] = None,
    data: options.Data = None,
    tasks: Tasks = None,
    decontaminate: Decontaminate = True,
    workers: Workers = None,
    settings: SettingsFile = None,
    as_json: options.Json = False,
) -> None:
    """Have a language model write a corpus from excerpts of another."""
    from hub_release.study.standalone import synthesize_corpus

    keys = _override(_read_settings_file(settings), seeds=seeds, prompts=prompts)
    keys["server"] = _override(keys.get("server"), model=model, url=url, concurrency=concurrency)
    keys["sampling"] = _override(keys.get("sampling"), max_tokens=max_tokens)
    if "model" not in keys["server"]:
        raise InputError("Give --model: the name of the model that writes the text.")
    sheet = synthesize_corpus(
        corpus, out, data=data, tasks=_decontamination_tasks(tasks, decontaminate), workers=workers, **keys
    )
    _print_datasheet(sheet, out, as_json)


def _read_settings_file(settings: Path | None) -> dict[str, Any]:
    """Read the file of --settings. Its values are validated later, once the options have been added."""
    from hub_release.core.yaml_files import read_yaml
    from hub_release.corpus.settings import CorpusSettings

    content = read_yaml(settings) if settings else {}
    allowed = [key for key in CorpusSettings.model_fields if key not in ("sources", "seeds_from")]
    for key, value in content.items():
        if key not in allowed:
            raise InputError(f"{settings}: unknown key '{key}'. {suggest(str(key), allowed)}")
        if key in ("server", "sampling") and not isinstance(value, dict):
            raise InputError(f"{settings}: '{key}' must hold `key: value` lines.")
    return content


def _override(file_keys: dict[str, Any] | None, **option_values: Any) -> dict[str, Any]:
    """Return a settings file's keys, with the options that the user gave in their place."""
    keys = (file_keys or {}) | {key: value for key, value in option_values.items() if value is not None}
    # A command line has no null, so these words turn a filter off.
    off_switches = (("keywords", "none"), ("language", "any"))
    return {key: None if (key, value) in off_switches else value for key, value in keys.items()}


def _decontamination_tasks(tasks: list[str] | None, decontaminate: bool) -> list[str] | None:
    """Return the tasks whose texts are removed. None means the default ones."""
    if tasks and not decontaminate:
        raise InputError("--task has no effect with --no-decontaminate. Remove one of them.")
    return tasks if decontaminate else []


def _print_datasheet(sheet: "DataSheet", out: Path, as_json: bool) -> None:
    if as_json:
        print_json(sheet.model_dump(mode="json"))
        return
    print_table(*sheet.filter_table())
    skipped = f" Skipped files: {len(sheet.skipped):,}." if sheet.skipped else ""
    print(
        f"\n{sheet.documents:,} documents and about {sheet.tokens:,} tokens are in {out}.{skipped} "
        f"The data sheet is {out / 'datasheet.md'}."
    )


@app.command(rich_help_panel="Single steps")
def pretrain(  # noqa: PLR0913
    model: Annotated[
        str, typer.Argument(help="A masked language model: a name from `list`, a Hub id or a folder.")
    ],
    corpora: Annotated[list[Path], typer.Argument(help="Folders that `curate` wrote. They are mixed.")],
    out: Annotated[Path, typer.Option(help="The folder for checkpoints and training state.")],
    recipe: Annotated[
        str, typer.Option(help="The training settings: paper, small, demo or a file.")
    ] = "paper",
    decay: Annotated[
        bool, typer.Option(help="After training at a constant learning rate (CX), decay it (LRD).")
    ] = True,
    processes: Annotated[
        int | None, typer.Option(help="Training processes. Default: one for each GPU.")
    ] = None,
    gradient_checkpointing: Annotated[bool, typer.Option(help="Use less memory, and more time.")] = False,
    tracker: Annotated[list[str] | None, typer.Option(help="Also log to tensorboard or wandb.")] = None,
    redo: options.Redo = False,
    as_json: options.Json = False,
) -> None:
    """Continue pretraining a model on curated corpora."""
    from hub_release.core.records import Manifest
    from hub_release.study.standalone import pretrain_model

    checkpoint = pretrain_model(
        model,
        corpora,
        out=out,
        recipe=recipe,
        decay=decay,
        processes=processes,
        gradient_checkpointing=gradient_checkpointing,
        trackers=tracker or (),
        redo=redo,
    )
    if as_json:
        print_json({"checkpoint": str(checkpoint), **Manifest.of(checkpoint).facts})
    else:
        print(checkpoint)


@app.command(rich_help_panel="Single steps")
def merge(
    recipe: Annotated[
        str, typer.Argument(help="A mergekit YAML file, or a bundled recipe such as soup (the mean).")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write the merge to.")],
    models: Annotated[
        list[str] | None, typer.Argument(help="The models to merge, unless the recipe names them.")
    ] = None,
    base: Annotated[str | None, typer.Option(help="The model that they were trained from.")] = None,
    as_json: options.Json = False,
) -> None:
    """Merge several models into one, with mergekit."""
    from hub_release.artifacts.facts import CheckpointFacts
    from hub_release.study.standalone import merge_models

    checkpoint = merge_models(recipe, models or (), out=out, base=base)
    facts = CheckpointFacts.of(checkpoint)
    if as_json:
        print_json({"checkpoint": str(checkpoint), **facts.stored()})
        return
    print(f"{checkpoint}\n{facts.formula}")
