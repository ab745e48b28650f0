"""What students hand in: a file, a notebook, a folder or a zip, and the code in it that is to be graded."""

import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rnncount.core.errors import InputError, require
from rnncount.core.files import read_text
from rnncount.teaching.course.notebooks import FILES, HAND_INS

MOST_MEGABYTES = 50  # of a file, or of a zip once it is unpacked; a notebook with all its figures has about 1
MOST_FILES = 2000  # a link to a home folder would be walked for minutes
_CLUTTER = {"__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini", "venv", "site-packages", "node_modules"}
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_CODE = (".py", ".py.txt", ".ipynb")  # mail programs and Notepad add the .txt
_NOTEBOOK_1 = re.compile(r"def backward\(\s*params,\s*u,\s*r,\s*dL_dy\b")  # another exercise of the same name


def students_in(folder: Path, function: str) -> tuple[list[Path], list[Path]]:
    """Each student's file, folder or zip, and what is no student's: tables of grades, and the course's own files."""
    entries = _entries(folder)
    is_the_course = {"explorer.html", "my_backward.py"} <= {entry.name for entry in entries}
    ours = set(FILES) - {_expected(function)[0]} if is_the_course else set()
    others = [entry for entry in entries if entry.name in ours or entry.suffix.lower() == ".csv"]
    return [entry for entry in entries if entry not in others], others


def candidates_in(entry: Path, function: str, scratch: Path) -> dict[str, Path]:
    """A student's files that define `function`, in the order of `rank`. Zips are unpacked into `scratch`."""
    require(entry.exists(), "it is a link that leads nowhere")
    files = _files_of(entry)
    code = {name: file for name, file in files.items() if name.lower().endswith(_CODE)}
    if not code:
        zips = [name for name in files if name.lower().endswith(".zip")]
        for number, name in enumerate(zips):
            inside = _unpacked(files[name], scratch / str(number))
            code |= {f"{name}/{inner}": file for inner, file in inside.items() if inner.lower().endswith(_CODE)}
        kind = "holds no" if entry.is_dir() or zips else "is not a folder, a .zip, or a"
        require(code, f"it {kind} .py, .py.txt or .ipynb file")

    texts = {name: _code_or_nothing(file) for name, file in code.items()}
    definition = re.compile(rf"^\s*(def|class)\s+{function}\b|^{function}\s*=", re.MULTILINE)
    starter, _ = _expected(function)
    names = [name for name in code if definition.search(_NOTEBOOK_1.sub("", texts[name])) or code[name].name == starter]
    if not names and function == "backward":
        require(not any(map(_NOTEBOOK_1.search, texts.values())), "it has notebook 1's backward, and not notebook 2's")
    require(names or len(code) == 1, f"none of its {len(code)} files of code defines {function!r}")
    return {name: code[name] for name in sorted(names or code, key=lambda name: rank(name, function))}


def rank(name: str, function: str) -> tuple[bool, bool, int]:
    """The lowest is tried first: Python files before notebooks, then the course's names, then the least deep."""
    return is_notebook(Path(name)), Path(name).name not in _expected(function), name.count("/")


def _code_or_nothing(file: Path) -> str:
    with suppress(InputError):  # if it is chosen all the same, grading will say what is wrong with it
        return "\n".join(code_cells(file).values())
    return ""


def _expected(function: str) -> tuple[str, str]:
    return HAND_INS.get(function, HAND_INS["backward"])


def is_notebook(file: Path) -> bool:
    return file.suffix.lower() == ".ipynb"


def is_clutter(name: str) -> bool:
    """What editors, archives and installers leave."""
    return name.startswith(".") or name in _CLUTTER


def _entries(folder: Path) -> list[Path]:
    """Sorted by name as text, since the order of paths ignores case on Windows alone."""
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    return [entry for entry in entries if not is_clutter(entry.name) and not _is_environment(entry)]


def _is_environment(entry: Path) -> bool:
    with suppress(OSError):  # a folder that cannot be read is reported when it is walked
        return any((entry / mark).exists() for mark in _MARKS_OF_AN_ENVIRONMENT)
    return False


def _files_of(entry: Path) -> dict[str, Path]:
    """The files in and below `entry`, by their names from its own on. Links are followed, but never upwards."""

    def walk(path: Path, above: set[Path]) -> Iterator[Path]:
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in above:
            for inner in _entries(path):
                yield from walk(inner, above | {path.resolve()})

    files = {}
    for file in walk(entry, {*entry.parent.resolve().parents, entry.parent.resolve()}):
        files[file.relative_to(entry.parent).as_posix()] = file
        require(len(files) <= MOST_FILES, f"it holds more than {MOST_FILES} files")
    return files


def _unpacked(archive: Path, folder: Path) -> dict[str, Path]:
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as PowerShell 5 writes them
            paths = {member: PurePosixPath(member.filename) for member in members}
            environments = {path.parent for path in paths.values() if path.name in _MARKS_OF_AN_ENVIRONMENT}
            kept = [
                member
                for member, path in paths.items()
                if not (member.is_dir() or any(map(is_clutter, path.parts)) or environments & set(path.parents))
            ]
            require(len(kept) <= MOST_FILES, f"{archive.name} holds more than {MOST_FILES} files")
            _require_small(sum(member.file_size for member in kept), f"{archive.name}, once unpacked,")
            require(not any(member.flag_bits & 1 for member in kept), f"{archive.name} needs a password")
            return {member.filename: Path(zipped.extract(member, folder)) for member in kept}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{archive.name} cannot be unpacked: {error}") from None


def _require_small(n_bytes: int, what: str) -> None:
    require(n_bytes <= MOST_MEGABYTES * 2**20, f"{what} is larger than the limit of {MOST_MEGABYTES} MB")


def code_cells(file: Path) -> dict[str, str]:
    """The code of a file, by its place: "" for all of a Python file, and ", cell 3" for a cell of a notebook."""
    _require_small(file.stat().st_size, file.name)
    if not is_notebook(file):
        return {"": read_text(file)}
    try:
        cells = enumerate(json.loads(read_text(file))["cells"], start=1)
        return {f", cell {number}": "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file.name} is not a notebook as Jupyter saves one") from None


def copy_neighbours(file: Path, folder: Path) -> None:
    """Copy into `folder` all that lies beside `file` and is named in its code, or in that of a module so named.

    The file can then read them by a relative path, and cannot overwrite them. To copy everything would be to copy the
    whole class for each student.
    """
    neighbours = _entries(file.parent)
    readers = [file]
    for reader in readers:
        code = "\n".join(code_cells(reader).values())
        for neighbour in [other for other in neighbours if re.search(rf"(?<!\w){re.escape(other.stem)}(?!\w)", code)]:
            neighbours.remove(neighbour)
            with suppress(InputError, OSError):  # a name in a comment must not fail the student
                _copy(neighbour, folder)
                if neighbour.suffix == ".py" and code_cells(neighbour):
                    readers.append(neighbour)


def _copy(entry: Path, folder: Path) -> None:
    files = _files_of(entry)
    _require_small(sum(file.stat().st_size for file in files.values()), entry.name)
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
