"""A sweep's folder. A finished run adds one line to a journal, and the whole files are rewritten only now and then."""

import json
import os
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from rnncount import __version__
from rnncount.core.errors import InputError, require
from rnncount.core.files import FileInUse, prepare_folder, remove, write_csv, write_text
from rnncount.core.migrations import migrated_sweep
from rnncount.core.settings import differences
from rnncount.rnn.storage import same_probe
from rnncount.settings import Settings
from rnncount.sweeps.plan import SweepPlan
from rnncount.sweeps.results import Row, Spread, SweepResult, Tally

STATE = "sweep.json"
JOURNAL = "journal.jsonl"
RUNS_CSV = "runs.csv"
CLAIMS_CSV = "claims.csv"
SPREAD_CSV = "spread.csv"
CLAIMS_PNG = "claims.png"
SPREAD_PNG = "spread.png"
FORMAT_VERSION = 3
_REST = 50  # a rewrite is followed by a rest this many times as long, so rewriting takes 2% of the time at any size
Rows = dict[tuple[str, int], Row]


@dataclass(frozen=True)
class SavedSweep:
    settings: dict[str, Any]
    conditions: list[str]
    seeds: list[int]  # all that were ever asked for; format 1 has none
    tasks: dict[str, dict[str, Any]]
    probes: dict[str, list[float] | None]  # format 2 has None for each
    measure: dict[str, str] | None
    rows: Rows


def read_sweep(folder: Path) -> SavedSweep | None:
    """What earlier starts left in `folder`."""
    path = folder / STATE
    if not path.is_file():
        return None
    try:
        state = json.loads(path.read_bytes())
        version = state.get("format_version", 1)
        if version <= FORMAT_VERSION:
            return _parse(migrated_sweep(state), folder / JOURNAL)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is damaged; pass overwrite=True to start again, or choose another place") from None
    raise InputError(f"{path} is of format {version}, newer than this release reads; upgrade rnncount")


def _parse(state: dict[str, Any], journal: Path) -> SavedSweep:
    listed = list(state["rows"])
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(ValueError):  # a kill cut this line short, so its run is done again
            listed.append(json.loads(line))
    settings = dict(state["plan"])
    conditions = [str(name) for name in settings.pop("vary")]
    rows = {(row["condition"], int(row["seed"])): row for row in listed if row["status"]}
    require({condition for condition, _ in rows} <= set(conditions), "a row is of no condition")
    return SavedSweep(
        settings,
        conditions,
        seeds=[int(seed) for seed in state["seeds"]],
        tasks={label: {"task": about["task"], **about} for label, about in state["tasks"].items()},
        probes=dict(state["probes"]),
        measure={"name": "", **state["measure"]} if state["measure"] else None,
        rows=rows,
    )


def _other_settings(saved: SavedSweep, plan: SweepPlan) -> list[str]:
    defaults = Settings().as_dict()
    if any(condition.settings.cell == "elman" for condition in plan.conditions.values()):
        defaults["activation"] = "tanh"
    now = {**defaults, **plan.settings.recipe, **plan.settings.stated, "vary": list(plan.conditions)}
    before = {**defaults, **saved.settings, "vary": saved.conditions}
    kinds = [{label: about["task"] for label, about in tasks.items()} for tasks in (saved.tasks, plan.tasks)]
    return [
        *differences(*kinds),
        *differences(before, {name: value for name, value in now.items() if name not in plan.varied}),
        *(f"it has the setting {name}, which this release lacks" for name in before if name not in now),
    ]


def _other_objects(saved: SavedSweep, plan: SweepPlan) -> list[str]:
    changed = []
    for label in sorted({*saved.tasks, *plan.tasks}):
        before, now = saved.tasks.get(label, {}), plan.tasks.get(label, {})
        changed += differences(before.get("task_settings", {}), now.get("task_settings", {}))
        if not (before and now) or before.get("data") != now.get("data"):
            changed.append(f"the {label}'s trials have changed")
    for label in sorted({*saved.probes, *plan.probes}):
        probe = saved.probes.get(label, [])
        if label not in plan.probes or not (probe is None or same_probe(probe, plan.probes[label])):
            changed.append(f"the {label} has changed")
    return changed


class SweepFolder:
    """The files of one start of a sweep, which must hold the folder's claim. `earlier` has the rows that it found."""

    def __init__(self, path: Path, plan: SweepPlan, overwrite: bool) -> None:
        self.path = path
        self.judges_claims = plan.judges_claims
        self.next_rewrite = 0.0
        self.header: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "plan": {**plan.settings.recipe, **plan.settings.stated, "vary": list(plan.conditions)},
            "seeds": plan.seeds,
            "tasks": plan.tasks,
            "probes": plan.probes,
            "measure": plan.describe_measure(),
        }
        summaries = (CLAIMS_CSV, CLAIMS_PNG) if plan.judges_claims else (SPREAD_CSV, SPREAD_PNG)
        held_a_sweep = (path / STATE).is_file()
        prepare_folder(path, (STATE, JOURNAL, RUNS_CSV, *summaries), overwrite or held_a_sweep)
        saved = None if overwrite else read_sweep(path)
        self.earlier: Rows = saved.rows if saved else {}
        if saved:
            self._require_same_sweep(saved, plan)
            self.header["seeds"] = sorted({*saved.seeds, *plan.seeds})
            return
        remove(path, [JOURNAL])
        self._write_state([])  # a journal must never lie beside another sweep's plan
        if held_a_sweep:
            self.remove_outdated([CLAIMS_CSV, CLAIMS_PNG, SPREAD_CSV, SPREAD_PNG])

    def add(self, row: Row) -> None:
        with open(self.path / JOURNAL, "a", encoding="utf-8") as journal:
            journal.write("\n" + json.dumps(row))  # the line end comes first, in case the last line was cut short
            journal.flush()
            os.fsync(journal.fileno())

    def rewrite(self, result: SweepResult, began: float) -> None:
        """Bring the whole files up to date. `began` is when the work on `result` started."""
        columns = list(dict.fromkeys(["condition", "seed", *(name for row in result.rows for name in row), "error"]))
        self._write_table(RUNS_CSV, columns, result.rows)
        if self.judges_claims:
            self._write_table(CLAIMS_CSV, [field.name for field in fields(Tally)], map(vars, result.tallies))
        else:
            self._write_table(SPREAD_CSV, [field.name for field in fields(Spread)], map(vars, result.spreads))
        try:
            self._write_state(result.rows)
            with suppress(PermissionError):  # its rows would only be read twice
                (self.path / JOURNAL).unlink(missing_ok=True)
        except FileInUse as error:
            warnings.warn(f"{error}; the latest runs are safe in {JOURNAL}", stacklevel=1)
        now = time.monotonic()
        self.next_rewrite = now + _REST * (now - began)

    def remove_outdated(self, names: Iterable[str]) -> None:
        for name in names:
            try:
                remove(self.path, [name])
            except InputError as error:
                warnings.warn(str(error), stacklevel=1)

    def _write_state(self, rows: list[Row]) -> None:
        write_text(self.path / STATE, json.dumps({**self.header, "rows": rows}))

    def _write_table(self, name: str, columns: list[str], rows: Iterable[Row]) -> None:
        try:
            write_csv(self.path / name, columns, ([row.get(column) for column in columns] for row in rows))
        except FileInUse as error:
            advice = "No run is lost. If it is still open at the end, close it and start the sweep again to update it"
            warnings.warn(f"{error}. {advice}", stacklevel=1)

    def _require_same_sweep(self, saved: SavedSweep, plan: SweepPlan) -> None:
        measure = self.header["measure"]
        changed = _other_settings(saved, plan) or _other_objects(saved, plan)
        finished = [row for row in saved.rows.values() if row["status"] == "ok"]
        if finished:
            names = [{"measure": one["name"] if one else "the standard one"} for one in (saved.measure, measure)]
            changed += differences(*names)
        require(not changed, f"cannot resume the sweep in {self.path}: {'; '.join(changed)}")

        # Version 0.2 kept another digest. Its runs get the warning about versions below.
        if finished and saved.measure and saved.measure.get("content", measure["content"]) != measure["content"]:
            edited = f"measure has changed since {len(finished)} saved runs were measured"
            warnings.warn(f"{edited}; they are kept, and overwrite=True would run them again", stacklevel=1)
        older = sum(row.get("version") != __version__ for row in finished)
        if older:
            warnings.warn(
                f"{older} saved runs come from another version of rnncount, which may have measured and judged them "
                f"differently; they are counted with the new ones, and the version column tells them apart",
                stacklevel=1,
            )
