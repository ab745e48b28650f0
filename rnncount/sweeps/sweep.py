"""Seeds × settings: one row of figures for each run, and how often each of the paper's claims held."""

import itertools
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError, Executor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike, prepare_folder, read_text, to_json, write_csv, write_text
from rnncount.core.progress import Progress
from rnncount.core.settings import differences
from rnncount.core.statistics import wilson_interval
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.study import check_trainable_and_analysable
from rnncount.counting.settings import Settings
from rnncount.sweeps.run import failure, run_one
from rnncount.sweeps.workers import local_processes

STATE, RUNS_CSV, CLAIMS_CSV = "sweep.json", "runs.csv", "claims.csv"
MAX_RUNS = 100_000
Row = dict[str, Any]


@dataclass(frozen=True)
class Tally:
    condition: str
    claim: str
    held: int
    seeds: int  # runs that finished
    low: float  # Wilson's 95% interval for the share of seeds
    high: float


@dataclass(frozen=True)
class SweepResult:
    rows: list[Row]
    tallies: list[Tally]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]


def sweep(
    settings: Settings,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    out: PathLike | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> SweepResult:
    """Train and analyse a network for every seed and every combination of the values in `vary`.

    Runs go to `executor`, or else to `workers` local processes. With `out`, each result is saved as it arrives; the
    same call again runs only what is missing or failed, and may add seeds.
    """
    require(executor is None or workers is None, "workers counts local processes, so it cannot go with an executor")
    settings.refuse_unused(["seed"], "in a sweep, which takes its own list of seeds")
    values = {name: list(entries) for name, entries in (vary or {}).items()}
    conditions = _conditions(settings, values)
    seed_list = list(dict.fromkeys(settings.replace(seed=seed).seed for seed in itertools.islice(seeds, MAX_RUNS + 1)))
    require(1 <= len(seed_list) * len(conditions) <= MAX_RUNS, f"a sweep takes from 1 to {MAX_RUNS:,} runs")

    plan = {**settings.as_dict(), "vary": list(conditions)}
    folder = None if out is None else Path(out)
    rows = _open(folder, plan, overwrite) if folder else {}
    todo = [key for key in itertools.product(conditions, seed_list) if rows.get(key, {}).get("status") != "ok"]

    def result() -> SweepResult:
        ordered = [rows[key] for key in sorted(rows, key=lambda key: (list(conditions).index(key[0]), key[1]))]
        return SweepResult(ordered, tally(ordered))

    place = local_processes(workers) if executor is None else nullcontext(lambda job: executor.submit(run_one, job))
    with place as submit, Progress("sweep", len(todo), show=progress) as bar:
        _save(folder, plan, result())
        futures = {submit({**conditions[name].as_dict(), "seed": seed}): (name, seed) for name, seed in todo}
        try:
            for done, future in enumerate(as_completed(futures), start=1):
                name, seed = futures[future]
                try:
                    figures = future.result()
                except (Exception, CancelledError) as error:  # the worker died
                    figures = failure(error)
                varied = {key: _cell(getattr(conditions[name], key)) for key in values}
                rows[name, seed] = json.loads(to_json({"condition": name, "seed": seed, **varied, **figures}))
                _save(folder, plan, result())
                bar.update(done, f"{done}/{len(todo)} runs")
        finally:
            for future in futures:
                future.cancel()
    return result()


def tally(rows: list[Row]) -> list[Tally]:
    tallies = []
    for condition in dict.fromkeys(row["condition"] for row in rows):
        finished = [row for row in rows if row["condition"] == condition and row["status"] == "ok"]
        for claim in CLAIMS:
            held = sum(bool(row.get(f"claim_{claim.key}")) for row in finished)
            tallies.append(Tally(condition, claim.title, held, len(finished), *wilson_interval(held, len(finished))))
    return tallies


def _cell(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, tuple) else value


def _conditions(settings: Settings, vary: dict[str, list[Any]]) -> dict[str, Settings]:
    """Every combination by name, each checked now rather than hours into the sweep."""
    require("seed" not in vary, "seeds have their own argument, and cannot be varied as a setting")
    for name, entries in vary.items():
        require(entries, f"there are no values for {name}")
    conditions = {}
    for combination in itertools.product(*vary.values()):
        changed = settings.replace(**dict(zip(vary, combination)))
        check_trainable_and_analysable(changed)
        conditions[", ".join(f"{name}={_cell(getattr(changed, name))}" for name in vary) or "all runs"] = changed
    return conditions


def _open(folder: Path, plan: dict[str, Any], overwrite: bool) -> dict[tuple[str, int], Row]:
    """The rows that an earlier start of the same sweep left."""
    path = folder / STATE
    prepare_folder(folder, (STATE, RUNS_CSV, CLAIMS_CSV), overwrite or path.is_file())
    if overwrite or not path.exists():
        return {}
    try:
        saved = json.loads(read_text(path))
        changed = differences(saved["plan"], plan)
        rows = {(row["condition"], row["seed"]): row for row in saved["rows"] if row["status"]}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; pass --force to start again, or choose another place") from None
    require(not changed, f"cannot resume the sweep in {folder}: {'; '.join(changed)}")
    return rows


def _save(folder: Path | None, plan: dict[str, Any], result: SweepResult) -> None:
    if folder is None:
        return
    write_text(folder / STATE, to_json({"plan": plan, "rows": result.rows}))
    columns = list(dict.fromkeys(["condition", "seed", *(name for row in result.rows for name in row), "error"]))
    write_csv(folder / RUNS_CSV, columns, ([row.get(name) for name in columns] for row in result.rows))
    write_csv(folder / CLAIMS_CSV, list(Tally.__annotations__), (list(vars(t).values()) for t in result.tallies))
