"""Saving and loading transformers."""

from typing import Any

from rnncount.core.arrays import finite_array
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import ModelFile, read_model, write_model
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import FrtSettings, TransformerSettings, WsrtSettings

SETTINGS_OF_KIND: dict[str, type[TransformerSettings]] = {"frt": FrtSettings, "wsrt": WsrtSettings}


def kind_of(model: Transformer) -> str:
    return "wsrt" if isinstance(model.settings, WsrtSettings) else "frt"


def describe(model: Transformer) -> dict[str, Any]:
    settings = model.settings
    return {**model.provenance, "kind": kind_of(model), "seed": settings.seed, "settings": settings.as_dict()}


def save_transformer(model: Transformer, path: PathLike) -> None:
    write_model(path, describe(model), model.parameters.values)


def transformer_from_file(file: ModelFile) -> Transformer:
    try:
        require(file.section("settings"), "its settings are missing")
        model = Transformer(SETTINGS_OF_KIND[file.meta["kind"]]().replace(**file.section("settings")))
        weights = file.weights
        own = model.parameters.values
        for name in weights:
            require(name in own, f"it holds an array, {name!r}, that its settings do not call for")
        for name, array in own.items():
            require(name in weights, f"{name} is missing")
            require(
                weights[name].shape == array.shape,
                f"{name} has shape {weights[name].shape}, but its settings need {array.shape}",
            )
            array[...] = finite_array(name, weights[name], array.dtype)
    except InputError as error:
        raise InputError(f"cannot load {file.path}: {error}") from None
    model.provenance = file.provenance
    return model


def load_transformer(model: PathLike, kinds: tuple[str, ...] = ("frt", "wsrt")) -> Transformer:
    return transformer_from_file(read_model(model, kinds))
