"""What sentence-transformers keeps beside an encoder: its pooling, dense layers and prompts.

Listing and copying these files imports neither torch nor sentence-transformers.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from hub_release.artifacts.models import full_weights, read_config
from hub_release.core.errors import InputError, StepError, first_line
from hub_release.core.files import files_under

MODULES = "modules.json"
_CONFIG = "config_sentence_transformers.json"


def module_folders(folder: Path) -> list[Path]:
    """Return the subfolders that modules.json names. A module that only normalises needs none."""
    if not (folder / MODULES).is_file():
        return []
    try:
        modules = json.loads((folder / MODULES).read_bytes())
        required = [module["path"] for module in modules if not module["type"].endswith("Normalize")]
        subfolders = [folder / module["path"] for module in modules]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{folder / MODULES} is damaged. Save the model again.") from error
    existing = set(folder.glob("*/"))
    for path in required:
        if path and folder / path not in existing:
            raise InputError(f"{folder} lacks the folder {path} of its {MODULES}. Save the model again.")
    return [subfolder for subfolder in subfolders if subfolder in existing]


def module_files(folder: Path) -> dict[str, Path]:
    """Return sentence-transformers' files by their paths in the folder. A plain checkpoint has none."""
    if not (folder / MODULES).is_file():
        return {}
    files = [folder / MODULES, *folder.glob(_CONFIG), *sorted(folder.glob("sentence_*_config.json"))]
    for subfolder in module_folders(folder):
        files += files_under(subfolder)
    return {file.relative_to(folder).as_posix(): file for file in files}


def module_inputs(label: str, folder: Path) -> dict[str, Path]:
    """Return sentence-transformers' files as a step's inputs, under names that start with `label`."""
    return {f"{label}/{name}": file for name, file in module_files(folder).items()}


def copy_modules(source: Path, out: Path) -> None:
    """Copy sentence-transformers' files, if `source` has any."""
    for name, file in module_files(source).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, out / name)


class SentenceModules:
    """A folder's modules after the encoder, as sentence-transformers loads them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        pipeline = _load_pipeline(folder)
        paths = [module["path"] for module in json.loads((folder / MODULES).read_bytes())]
        # The encoder's path is empty.
        self._modules = {path: module.float() for path, module in zip(paths, pipeline, strict=True) if path}
        self.settings = {
            "modules": [type(module).__name__ for module in pipeline],
            "prompts": {name: prompt for name, prompt in pipeline.prompts.items() if prompt},
            "default_prompt_name": pipeline.default_prompt_name,
        }
        for path, module in self._modules.items():
            self.settings |= {f"{path}/{key}": value for key, value in module.get_config_dict().items()}

    @property
    def weights(self) -> dict[str, Any]:
        """The modules' parameters, under names such as `2_Dense/linear.weight`."""
        return {
            f"{path}/{name}": parameter
            for path, module in self._modules.items()
            for name, parameter in module.named_parameters()
        }

    def save(self, out: Path) -> None:
        """Write the modules beside the encoder that is saved in `out`, and read them back."""
        copy_modules(self.folder, out)
        for path, module in self._modules.items():
            if list(module.parameters()):
                for copied_weights in full_weights(out / path):
                    copied_weights.unlink()
                module.save(str(out / path))
        reloaded = SentenceModules(out)
        has_same_weights = all(weight.equal(reloaded.weights[name]) for name, weight in self.weights.items())
        if reloaded.settings != self.settings or not has_same_weights:
            raise StepError(
                f"sentence-transformers does not read the modules of {self.folder} back as they were saved. "
                "The saved model would give other embeddings, so it is not kept."
            )


def _load_pipeline(folder: Path) -> Any:
    """Load the folder with sentence-transformers, in the class that saved it."""
    import sentence_transformers

    module_folders(folder)  # it has a clearer message for a missing folder
    config = read_config(folder, _CONFIG) if (folder / _CONFIG).is_file() else {}
    try:
        pipeline_class = getattr(sentence_transformers, config.get("model_type", "SentenceTransformer"))
        return pipeline_class(str(folder), device="cpu", local_files_only=True)
    except MemoryError:
        raise
    except Exception as error:  # a damaged file raises anything, down to a bare Exception
        raise InputError(
            f"sentence-transformers cannot load the modules of {folder}: {first_line(error)}. "
            f"Save the model again, or remove its {MODULES} to use the encoder alone."
        ) from error
