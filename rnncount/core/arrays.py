"""Array types, checks on arrays that come from a caller, and random streams."""

import hashlib
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rnncount.core.errors import InputError, require

Array = NDArray[Any]
Params = dict[str, Array]
Seed = np.random.Generator | int | None


def masked_entries(value: Any) -> Array | None:
    """Which entries a `numpy.ma` array, or a list of them, hides. None if it hides none."""
    if type(value) is np.ndarray:
        return None
    parts = value if isinstance(value, list | tuple) else [value]
    if not any(np.ma.is_masked(part) for part in parts):
        return None
    return np.ma.getmaskarray(np.ma.asarray(value))


def real_array(name: str, value: Any) -> Array:
    try:
        hidden = masked_entries(value)
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    require(hidden is None, f"{name} is a masked array that hides some entries; fill them in first")
    require(array.dtype.kind in "fiub", f"{name} must hold real numbers, not {array.dtype}")
    return array


def finite_array(name: str, value: Any, dtype: DTypeLike | None = None) -> Array:
    """`value` as an array of `dtype`, refused if any entry is NaN or infinite. Copies only to convert."""
    array = real_array(name, value)
    if dtype is not None and array.dtype != dtype:
        with np.errstate(over="ignore"):
            array = array.astype(dtype)
    finite = np.isfinite(array)
    if not finite.all():
        index = tuple(int(i) for i in np.argwhere(~finite)[0])
        cause = "NaN" if np.isnan(array[index]) else f"a value that is infinite in {array.dtype}"
        raise InputError(f"{name} holds {cause} at index {index}")
    return array


def chosen_neurons(neurons: Any, N: int) -> Array:
    """(N,) booleans that mark a list of neuron indices."""
    require(np.iterable(neurons), f"neurons must be a list of indices, not {neurons!r}")
    indices = finite_array("neurons", list(neurons))
    whole = not indices.size or indices.dtype.kind in "iu"
    require(whole, f"neurons must be whole-number indices, not {indices.dtype}")
    outside = indices[(indices < 0) | (indices >= N)]
    require(not outside.size, f"neurons are numbered from 0 to {N - 1}, so there is no {outside[:1]}")
    return np.isin(np.arange(N), indices)


def fingerprint(arrays: Iterable[Any], text: str = "") -> str:
    """Lets a checkpoint notice that it is resumed on other data."""
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        if array is not None:
            array = getattr(array, "tokens", array)
            digest.update(repr(array.shape).encode() + np.ascontiguousarray(array, np.float64).tobytes())
    return digest.hexdigest()


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """An independent generator for one purpose at one point of a run.

    Deriving it from the step count means that a checkpoint needs no generator state to resume on the same bits.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *counters)))


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a numpy.random.Generator or a seed of 0 or more, not {rng!r}") from None


def flatten(arrays: Mapping[str, Array], names: Iterable[str] | None = None) -> Array:
    """One vector of the arrays, in the order of `names` if that is given."""
    return np.concatenate([np.ravel(arrays[name]) for name in (arrays if names is None else names)])


def named_views(flat: Array, like: Mapping[str, Array]) -> Params:
    """The inverse of `flatten`: views into `flat` with the names and shapes of `like`."""
    ends = np.cumsum([array.size for array in like.values()])
    return {name: flat[end - array.size : end].reshape(array.shape) for (name, array), end in zip(like.items(), ends)}
