"""The one file format of every model and checkpoint: an .npz of arrays, with a JSON string under "meta"."""

import json
import math
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from rnncount import __version__
from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike, atomic_write, to_json
from rnncount.core.migrations import migrated_model

FORMAT_VERSION = 4  # the only one that is written; `migrations.py` reads the others
MAX_UNPACKED_BYTES = 2**30
MAX_ARRAYS = 10_000
PRETRAINED = Path(__file__).parent.parent / "pretrained"
KINDS = {"rnn": "an RNN", "frt": "an FRT", "wsrt": "a WSRT"}

# The files of a run's folder.
MODEL = "model.npz"
CHECKPOINT = "checkpoint.npz"
REPLACED = "replaced-model.npz"  # where an earlier model waits until the run that replaces it has finished

_DIRECTORY_ENTRY = b"PK\x01\x02"  # how each entry of a zip directory starts

# What zipfile, zlib and NumPy's header parser raise on damaged bytes.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, ValueError, TypeError, SyntaxError,
    RuntimeError, OverflowError,
)  # fmt: skip


@dataclass(frozen=True)
class ModelFile:
    path: Path
    meta: dict[str, Any]
    arrays: Params

    @property
    def weights(self) -> Params:
        """Every array but the training state, whose names hold a slash."""
        return {name: array for name, array in self.arrays.items() if "/" not in name}

    @property
    def provenance(self) -> dict[str, Any]:
        """The part of the description that travels with a model when it is saved again."""
        about_the_file = ("format_version", "package_version", "kind", "network", "rounds_done")
        return {key: value for key, value in self.meta.items() if key not in about_the_file}

    def section(self, name: str) -> dict[str, Any]:
        value = self.meta.get(name, {})
        require(isinstance(value, dict), f"the entry {name!r} of its description is not a table")
        return value

    def require_arrays_like(self, wanted: Params) -> None:
        for name, array in wanted.items():
            require(name in self.arrays, f"{name} is missing")
            shape = self.arrays[name].shape
            require(shape == array.shape, f"{name} has shape {shape}, but its settings need {array.shape}")


def write_model(path: PathLike, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    for name, array in arrays.items():
        finite_array(name, array)  # such a file would not open again
    description = {"format_version": FORMAT_VERSION, "package_version": __version__, **meta}
    entries: dict[str, Any] = {"meta": np.array(to_json(description, indent=None)), **arrays}
    with atomic_write(path) as file:
        np.savez(file, **entries)


def locate(model: PathLike) -> Path:
    """The file that a path, a pretrained name or a run's folder stands for, in that order."""
    path = Path(model)
    names = sorted(file.stem for file in PRETRAINED.glob("*.npz"))
    try:
        if path.is_file():
            return path
        if str(model) in names:
            return PRETRAINED / f"{model}.npz"
        if (path / MODEL).is_file():
            return path / MODEL
        folder = path.parent if path.name == MODEL else path
        earlier = f". The model that it is replacing is {folder / REPLACED}" if (folder / REPLACED).is_file() else ""
        require(
            not (folder / CHECKPOINT).is_file(),
            f"the run in {folder} has not finished, so it has no model; continue it with resume=True, "
            f"or name {folder / CHECKPOINT} for its latest weights{earlier}",
        )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    raise InputError(f"{model} is neither a model file nor a pretrained name ({', '.join(names)})")


def read_model(model: PathLike, kinds: tuple[str, ...] = tuple(KINDS)) -> ModelFile:
    path = locate(model)
    try:
        arrays = read_arrays(path, "an .npz model file")
        meta = _read_meta(arrays.pop("meta", None), arrays)
        wanted = " or ".join(KINDS[kind] for kind in kinds)
        require(meta["kind"] in kinds, f"it holds {KINDS[meta['kind']]}, and {wanted} is needed here")
        for name, array in arrays.items():
            finite_array(name, array)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    return ModelFile(path, meta, arrays)


def read_arrays(path: Path, expected: str) -> Params:
    """Every array of an .npz file, within the limits. `expected` says in a refusal what the file should be."""
    require(first_bytes(path, 2) == b"PK", f"it is not {expected}")
    with opened_zip(path) as archive:
        return arrays_in(archive, expected)


def first_bytes(path: Path, count: int) -> bytes:
    try:
        with open(path, "rb") as file:
            start = file.read(count)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    require(start, "the file is empty")
    return start


@contextmanager
def opened_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """An archive that is within the limits. Damage that shows while it is read becomes an InputError."""
    with refusing_damage(), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        require(len(members) <= MAX_ARRAYS, f"it holds {len(members)} arrays, and the limit is {MAX_ARRAYS}")
        # A damaged length in the directory makes one entry swallow the next ones, and so hide their arrays.
        hidden = sum((member.comment + member.extra).count(_DIRECTORY_ENTRY) for member in members)
        require(not hidden, f"it is damaged: its directory lists {len(members)} of {len(members) + hidden} arrays")
        require_within_limit(sum(member.file_size for member in members))
        known = all(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members)
        require(known, "its compression is unknown")
        yield archive


@contextmanager
def refusing_damage(*others: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *others)
    try:
        yield
    except InputError:
        raise
    except damage as error:
        raise InputError(f"it is truncated or damaged ({error})") from None


def require_within_limit(size: int) -> None:
    require(
        size <= MAX_UNPACKED_BYTES, f"it unpacks to {size >> 20} MB, and the limit is {MAX_UNPACKED_BYTES >> 20} MB"
    )


def arrays_in(archive: zipfile.ZipFile, expected: str, pass_over_pickles: bool = False) -> Params:
    arrays = {}
    for member in archive.infolist():
        require(member.filename.endswith(".npy"), f"it is not {expected} (it holds {member.filename!r})")
        with archive.open(member) as entry:
            array = _read_array(entry, member)
        if array is None:
            require(pass_over_pickles, f"{member.filename} holds pickled objects, which are never loaded")
        else:
            arrays[member.filename.removesuffix(".npy")] = array
    return arrays


def _read_array(entry: IO[bytes], member: zipfile.ZipInfo) -> Array | None:
    """None if it is pickled. The header is checked against the entry's size: NumPy would allocate what it claims."""
    npy = np.lib.format
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        read_header = npy.read_array_header_1_0 if npy.read_magic(entry) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(entry)
        if dtype.hasobject:
            return None
        claimed = entry.tell() + math.prod(shape) * dtype.itemsize
        require(claimed == member.file_size, f"{member.filename} is damaged: its size does not fit its shape {shape}")
        entry.seek(0)
        array = npy.read_array(entry, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _read_meta(entry: Array | None, arrays: Params) -> dict[str, Any]:
    foreign = "it is not an rnncount model (it has no description)"
    if entry is None or entry.dtype.kind != "U" or entry.ndim:
        raise InputError(foreign)
    try:
        meta = json.loads(entry.item())
    except (ValueError, RecursionError):
        raise InputError("it is damaged: its description is not JSON") from None
    require(isinstance(meta, dict) and type(meta.get("format_version")) is int, foreign)
    version = meta["format_version"]
    require(version >= 1, f"its format version, {version}, does not exist")
    require(
        version <= FORMAT_VERSION,
        f"its format version is {version}, newer than the {FORMAT_VERSION} that this release reads; upgrade rnncount",
    )
    meta = migrated_model(meta, arrays)
    require(meta.get("kind") in tuple(KINDS), f"it holds an unknown kind of model, {meta.get('kind')!r}")
    return meta
