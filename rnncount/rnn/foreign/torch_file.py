"""What `torch.save` writes, read without PyTorch and without running anything that the file names.

The saved object is a pickle, in which each tensor is a view of a storage: a flat run of numbers, kept outside it.

    since PyTorch 1.6    a zip of data.pkl, and data/KEY for each storage
    before               pickles of a magic number, a version, the machine, the object and the storages' keys;
                         then for each key a count, in 8 bytes, and that many numbers
"""

import io
import math
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.core.modelfile import require_within_limit

OLD_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
PICKLE_DAMAGE = (pickle.UnpicklingError, AttributeError, LookupError)  # beside what any damaged file raises
_DTYPES = {
    "DoubleStorage": "f8", "FloatStorage": "f4", "HalfStorage": "f2", "BFloat16Storage": "u2",
    "LongStorage": "i8", "IntStorage": "i4", "ShortStorage": "i2", "CharStorage": "i1", "ByteStorage": "u1",
    "BoolStorage": "?", "ComplexDoubleStorage": "c16", "ComplexFloatStorage": "c8",
}  # fmt: skip
_WRAPPERS = ("_rebuild_parameter", "_rebuild_parameter_with_state", "_rebuild_device_tensor_from_cpu_tensor")


class Storage(NamedTuple):
    kind: str  # a key of _DTYPES
    key: str
    size: int
    first: int = 0  # in the old format, a storage may itself be a view that begins further on
    data: bytes | None = None  # of a tensor that was pickled as a NumPy array, and so holds its own numbers


class Tensor(NamedTuple):
    """Entry (i, j) is number offset + i·strides[0] + j·strides[1] of the storage."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    negated: bool = False


class Unopened(dict):
    """Stands in for every other class or function that a pickle names. It does nothing, but keeps what it is given."""

    origin = ""
    arguments: tuple = ()
    state: Any = None
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: Any, **named: Any) -> None:
        self.arguments = arguments

    @property
    def is_module(self) -> bool:
        return isinstance(self.state, dict) and ("_modules" in self.state or self.origin.startswith("__torch__"))

    def __call__(self, *arguments: Any) -> "Unopened":
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def extend(self, items: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    """A pickle can reach code only through `find_class`, and this one imports nothing."""

    def __init__(self, file: io.BytesIO, storages: dict[str, Storage]) -> None:
        super().__init__(file, encoding="latin1")  # any bytes can be read so, and Python 2 wrote bytes as text
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        origin = f"{module}.{name}"
        if origin == "collections.OrderedDict":
            return OrderedDict
        if origin in ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"):
            return _tensor
        if origin == "torch._utils._rebuild_device_tensor_from_numpy":
            return _tensor_of_array
        if module == "torch._utils" and name in _WRAPPERS:
            return lambda tensor, *rest: tensor
        if module in ("torch", "torch.cuda") and name.endswith("Storage"):
            return name
        return type("Unopened", (Unopened,), {"origin": origin})

    def persistent_load(self, reference: Any) -> Any:
        if reference[0] == "module":  # the old format keeps the source of a model's class beside it
            return reference[1]
        _, kind, key, _device, size, *view = reference
        self.storages[key] = Storage(kind, key, size)
        _, first, _ = view[0] if any(view) else (key, 0, size)
        return Storage(kind, key, size, first)


def _tensor(storage: Storage, offset: int, shape: tuple, strides: tuple, *rest: Any) -> Tensor:
    bits = rest[2] if len(rest) > 2 and rest[2] else {}
    return Tensor(storage, storage.first + offset, shape, strides, bool(bits.get("neg")))


def _tensor_of_array(array: Unopened, *rest: Any) -> Tensor:
    """PyTorch once saved the tensors of an XLA device as NumPy arrays, whose bytes a pickle holds as text."""
    _, shape, dtype, by_columns, data = array.state
    kind = {code: kind for kind, code in _DTYPES.items()}.get(dtype.arguments[0], dtype.arguments[0])
    data = data if isinstance(data, bytes) else data.arguments[0].encode("latin1")
    strides = tuple(math.prod(shape[:k] if by_columns else shape[k + 1 :]) for k in range(len(shape)))
    return Tensor(Storage(kind, "", math.prod(shape), data=data), 0, shape, strides)


class Saved(NamedTuple):
    """The object that was saved, with a `Tensor` in the place of each tensor, and the way to their numbers."""

    content: Any
    bytes_of: Callable[[str], bytes | memoryview]  # of the storage with this key
    byte_order: str = "<"

    def arrays(self, tensors: Mapping[str, Tensor]) -> Params:
        """Each is a copy, so that those which shared a storage can be changed apart."""
        for name, tensor in tensors.items():
            require(tensor.storage.kind in _DTYPES, f"{name} is of a type that cannot be read, {tensor.storage.kind}")
            _require_inside_storage(name, tensor)
        require_within_limit(sum(math.prod(t.shape) * _item_size(t.storage) for t in tensors.values()))
        numbers = {storage: self._numbers(storage) for storage in {tensor.storage for tensor in tensors.values()}}
        return {name: _gathered(tensor, numbers[tensor.storage]) for name, tensor in tensors.items()}

    def _numbers(self, storage: Storage) -> Array:
        numbers = np.frombuffer(storage.data or self.bytes_of(storage.key), self.byte_order + _DTYPES[storage.kind])
        require(len(numbers) == storage.size, f"it is damaged: {len(numbers)} of a tensor's {storage.size} numbers")
        if storage.kind == "BFloat16Storage":  # the upper half of a float32
            return (numbers.astype(np.uint32) << 16).view(np.float32)
        return numbers.astype(_DTYPES[storage.kind], copy=False)


def read_zip(archive: zipfile.ZipFile, pickle_name: str) -> Saved:
    folder = pickle_name.removesuffix("data.pkl")
    if not any(member.CRC for member in archive.infolist()):  # PyTorch can be told to write no checksums
        for member in archive.infolist():
            member.CRC = None  # type: ignore[assignment]
    big_endian = f"{folder}byteorder" in archive.namelist() and archive.read(f"{folder}byteorder") == b"big"
    content = unpickled(io.BytesIO(archive.read(pickle_name)), {})
    return Saved(content, lambda key: archive.read(f"{folder}data/{key}"), ">" if big_endian else "<")


def read_old_format(data: bytes) -> Saved:
    file = io.BytesIO(data)
    storages: dict[str, Storage] = {}
    _magic, _version, _machine, content, keys = (unpickled(file, storages) for _ in range(5))
    rest = memoryview(data)[file.tell() :]
    found = {}
    for key in keys:
        kind = storages[key].kind
        require(kind in _DTYPES, f"it holds a tensor of a type that cannot be read, {kind}")
        end = 8 + int.from_bytes(rest[:8], "little") * _item_size(storages[key])
        require(end <= len(rest), "it is truncated or damaged: it ends inside a tensor")
        found[key] = rest[8:end]
        rest = rest[end:]
    return Saved(content, found.__getitem__)


def unpickled(file: io.BytesIO, storages: dict[str, Storage]) -> Any:
    """Read through the pickle first: the unpickler would allocate whatever a damaged length or index claims."""
    start = file.tell()
    for count, (operation, argument, _) in enumerate(pickletools.genops(file)):
        if operation.name.endswith("PUT"):
            require(argument in range(count + 1), "it is damaged: it numbers more objects than it holds")
    length = file.tell() - start
    file.seek(start)
    return _Unpickler(io.BytesIO(file.read(length)), storages).load()


def _item_size(storage: Storage) -> int:
    return np.dtype(_DTYPES[storage.kind]).itemsize


def _require_inside_storage(name: str, tensor: Tensor) -> None:
    counts = (tensor.offset, *tensor.shape, *tensor.strides)
    require(all(type(count) is int and count >= 0 for count in counts), f"it is damaged: {name} has no proper shape")
    last = tensor.offset + sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.strides, strict=True))
    require(last < tensor.storage.size or 0 in tensor.shape, f"it is damaged: {name} reaches beyond its numbers")


def _gathered(tensor: Tensor, numbers: Array) -> Array:
    strides = [stride * numbers.itemsize for stride in tensor.strides]
    array = np.lib.stride_tricks.as_strided(numbers[tensor.offset :], tensor.shape, strides).copy()
    return np.negative(array, out=array) if tensor.negated else array
