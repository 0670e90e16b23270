"""Rate models from pairwise battles."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Literal, Unpack, overload

from msgspec.structs import replace

from harness.api.blocking import wait_for
from harness.api.keywords import Data, RankKeywords
from harness.api.running import carry_out
from harness.errors import user_error
from harness.runs.folder import RUNS
from harness.runs.options import RunOptions
from harness.runs.preview import Preview, preview
from harness.runs.resolve import Resolver, SpecLike, dataset_of
from harness.scale.engine import price_share
from harness.store.manifest import MANIFEST
from harness.store.run import RunLike, StoredRun
from harness.workflows.battle_file import read_battles
from harness.workflows.battles import plan_battles
from harness.workflows.ranking import Ranking, ranking_of, rate

_USAGE = "harness rank SPEC RUN RUN… --judge MODEL, or harness rank --battles FILE"


@overload
def rank(
    spec: SpecLike | None = None,
    runs: RunLike | Iterable[RunLike] = (),
    *more: RunLike,
    battles: Data | None = None,
    labels: Data | None = None,
    cluster: str | None = None,
    length_control: bool = False,
    fresh: bool = False,
    dry_run: Literal[False] = False,
    **keywords: Unpack[RankKeywords],
) -> Ranking: ...


@overload
def rank(
    spec: SpecLike | None = None,
    runs: RunLike | Iterable[RunLike] = (),
    *more: RunLike,
    battles: Data | None = None,
    labels: Data | None = None,
    cluster: str | None = None,
    length_control: bool = False,
    fresh: bool = False,
    dry_run: Literal[True],
    **keywords: Unpack[RankKeywords],
) -> Preview: ...


def rank(
    spec: SpecLike | None = None,
    runs: RunLike | Iterable[RunLike] = (),
    *more: RunLike,
    battles: Data | None = None,
    labels: Data | None = None,
    cluster: str | None = None,
    length_control: bool = False,
    fresh: bool = False,
    dry_run: bool = False,
    **keywords: Unpack[RankKeywords],
) -> Ranking | Preview:
    """Judges the answers of `runs` in pairs and rates their models, or rates `battles`.

    `battles` is a file, rows, or an earlier ranking's run.
    """
    runs = [runs, *more] if isinstance(runs, str | PathLike) else [*runs, *more]
    options = RunOptions.read(keywords, RankKeywords)
    is_stored = isinstance(battles, str | PathLike) and Path(battles, MANIFEST).is_file()
    if cluster and (battles is None or is_stored):
        raise user_error("--cluster names a column of a file of battles", "leave it out")
    if labels is not None and not is_stored:
        fix = "name its folder with --battles; in a file of battles, votes go in the column `human`"
        raise user_error("--labels are on the battles of an earlier ranking", fix)
    if battles is None:
        if spec is None:
            raise user_error("there is nothing to rank", _USAGE)
        return wait_for(_judged(spec, runs, options, length_control, fresh, dry_run))
    if spec or runs or dry_run or fresh or options.judge or options.limit or options.out:
        raise user_error("these battles are judged already, so no judge or run applies", _USAGE)
    source = fspath(battles) if isinstance(battles, PathLike) else battles
    if is_stored:
        given = None if labels is None else dataset_of(labels)
        return ranking_of(StoredRun(str(source)), length_control, given, options.registry)
    ranking = rate(read_battles(dataset_of(source), cluster, length_control))
    if not ranking.ratings:
        fix = "add battles that link all the models, or rank each group by itself"
        raise user_error(ranking.notes[0], fix, source if isinstance(source, str) else "")
    return ranking


async def _judged(
    spec: SpecLike,
    named: Sequence[RunLike],
    options: RunOptions,
    length_control: bool,
    fresh: bool,
    dry_run: bool,
) -> Ranking | Preview:
    if isinstance(spec, str | PathLike) and Path(spec, MANIFEST).is_file():
        fix = "name a judge first, such as `pairwise`; name an earlier ranking with --battles"
        raise user_error("this is a run, not a judge", fix, fspath(spec))
    runs = [StoredRun(path) for path in named]
    plan, battles = plan_battles(Resolver(options.registry), spec, runs, options)
    if not fresh:
        paths = [run.path for run in runs] + ([options.out] if options.out else [])
        await battles.reuse_verdicts([RUNS, *(path.resolve().parent for path in paths)])
    if dry_run:
        battles.only_new = True
        return await preview(plan, partial(price_share, batch=options.batch))
    ranking = ranking_of(await carry_out(plan, options), length_control, None, options.registry)
    return replace(ranking, notes=[*ranking.notes, *battles.remarks])
