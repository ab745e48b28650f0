"""Nests of dicts, lists and tuples of arrays, taken apart into named leaves and put together again."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from rnncount.core.errors import require

Path = tuple[Any, ...]  # the keys and positions that lead to a leaf


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    branches = _branches(tree)
    if branches is None:
        yield path, tree
        return
    for key, branch in branches.items():
        yield from leaves(branch, (*path, key))


def rebuild(tree: Any, new: Mapping[Path, Any], path: Path = ()) -> Any:
    """A nest like `tree`, with the leaves of `new`."""
    if path in new:
        return new[path]
    rebuilt = {key: rebuild(branch, new, (*path, key)) for key, branch in (_branches(tree) or {}).items()}
    if isinstance(tree, Mapping):
        return rebuilt
    if _is_named_tuple(tree):
        return type(tree)(*rebuilt.values())
    return type(tree)(rebuilt.values())


def matching_leaves(params: Any, grads: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The part of `grads` that belongs to each leaf of `params`. A None holds for all the leaves beneath it."""
    branches = _branches(params)
    if branches is None:
        yield path, grads
        return
    place = subscripted("grads", path)
    if grads is None:
        grads = dict.fromkeys(branches)
    elif isinstance(params, Mapping):
        require(isinstance(grads, Mapping), f"{place} must be a dict like the parameters, not {type(grads).__name__}")
        for key in params:
            require(key in grads, f"{place} is missing the key {key!r}; give None for an entry with no gradient")
        for key in grads:
            require(key in params, f"{place} has the key {key!r}, which is missing from params")
    else:
        is_sequence = isinstance(grads, list | tuple) or np.ndim(grads) > 0
        require(is_sequence and len(grads) == len(params), f"{place} must be a sequence of {len(params)} gradients")
        grads = dict(zip(branches, grads))
    for key, branch in branches.items():
        yield from matching_leaves(branch, grads[key], (*path, key))


def subscripted(root: str, path: Path) -> str:
    return root + "".join(f"[{key!r}]" for key in path)


def short_names(tree: Any) -> dict[Path, Any]:
    """A name for each leaf: its key in a flat dict, `layers[0].W` in a nest, and `x` for a bare array."""
    names = {}
    for path, _ in leaves(tree):
        text = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)
        name = text[1:] if text.startswith(".") else f"x{text}"
        names[path] = path[0] if isinstance(tree, Mapping) and len(path) == 1 else name
    if len(set(names.values())) < len(names):
        return {path: subscripted("x", path) for path in names}
    return names


def _branches(tree: Any) -> Mapping[Any, Any] | None:
    if isinstance(tree, Mapping):
        return tree
    if _is_named_tuple(tree):
        return dict(zip(tree.__match_args__, tree))
    if isinstance(tree, list | tuple) and _shape_of_numbers(tree) is None:
        return dict(enumerate(tree))
    return None


def _shape_of_numbers(value: Any) -> tuple[int, ...] | None:
    """A rectangular list of plain numbers is one array, not a nest. None for anything else."""
    if isinstance(value, Real):
        return ()
    if not isinstance(value, list | tuple) or _is_named_tuple(value):
        return None
    shapes = {_shape_of_numbers(item) for item in value} or {()}
    inner = shapes.pop()
    return None if shapes or inner is None else (len(value), *inner)


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "__match_args__")
