"""Finding log files, and taking the learner and the run from their paths."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from analysis.reading.labels import tidy

FIELD = r"\{([^{}/]+)\}"
RUN = r"(?:seed|run|rep|s|r)?[-_= ]?(\d+)"
LEARNER_AND_RUN = re.compile(rf"(.+?)(?:[-_. ]+{RUN}|(?:seed|run)[-_= ]?(\d+))", re.IGNORECASE)
# Of a folder, the first of these that it has.
IN_A_FOLDER = "trials.csv", "**/*monitor.csv", "**/progress.csv", "**/*.csv", "**/progress.txt"
ADVICE = "say where they stand, as in --pattern 'logs/{learner}/{run}.csv'"


def log_files(sources: Sequence[str | Path], pattern: str | None = None) -> list[Path]:
    """The files that `sources` name: themselves, by wildcard or as folders; without any, the `pattern`'s."""
    if not sources:
        if pattern is None:
            raise ValueError("name a study folder or a log file, or give --pattern")
        found = _matches(re.sub(FIELD, "*", glob.escape(pattern).replace("[*]", "*")))
        if not (files := [path for path in found if _regex(pattern).search(_text(path))]):
            raise ValueError(f"no file matches {pattern!r}")
        return files
    files = [file for source in sources for file in _files(Path(source), pattern)]
    refuse_repeats(files)
    return files


def refuse_repeats(files: Sequence[Path]) -> None:
    """Raise ValueError if a file stands twice, under any name."""
    for file, count in Counter(file.resolve() for file in files).most_common(1):
        if count > 1:
            raise ValueError(f"{file} is given twice, which would count each of its runs twice")


def fields(path: Path, pattern: str) -> dict[str, str]:
    """What stands in the path where the pattern has each `{name}`. The pattern may leave off folders."""
    if not (match := _regex(pattern).search(_text(path))):
        raise ValueError(f"{path} does not match the pattern {pattern!r}")
    return dict(zip(dict.fromkeys(re.findall(FIELD, pattern)), match.groups(), strict=True))


def split_run(name: str) -> tuple[str, str] | None:
    """The learner and the run in a name such as `PPO_1` or `q-learning_seed3`."""
    match = LEARNER_AND_RUN.fullmatch(name)
    return match and (match[1], match[2] or match[3])


def is_run(name: str) -> bool:
    """Whether a name is like `3` or `seed_3`."""
    return bool(re.fullmatch(RUN, name, re.IGNORECASE))


def distinct_parts(paths: Sequence[Path]) -> list[list[str]]:
    """Of each path, the folders and the file's stem, but only where the paths differ."""
    parts = [[*Path(_text(path)).parent.parts, _stem(path)] for path in paths]
    if len(set(map(len, parts))) > 1:
        raise ValueError(f"the files lie at different depths, which hides their learners and runs; {ADVICE}")
    varying = [i for i, names in enumerate(zip(*parts, strict=True)) if len(set(names)) > 1]
    return [[names[i] for i in varying] for names in parts]


def own_name(path: Path) -> str:
    """The last part of the path that is more than a run's number or a logger's fixed file name."""
    names = [*Path(_text(path)).parent.parts, _stem(path)]
    return next(n for n in reversed(names) if n not in ("monitor", "progress") and not is_run(n))


def learners_and_runs(paths: Sequence[Path]) -> list[tuple[str, str]]:
    """Read the usual layouts: `ppo/3.csv`, `seed3/ppo.csv`, `ppo_3.csv` and `PPO_3/progress.csv`.

    Monitor files of parallel environments, as in `ppo/3/0.monitor.csv`, share their folder's run.
    """
    parts = list(zip(*distinct_parts(paths), strict=True))
    if len(parts) == 3 and all(path.name.endswith(".monitor.csv") for path in paths):
        parts.pop()
    runs = [names for names in parts if all(map(is_run, names))]
    others = [names for names in parts if names not in runs]
    splits = [[*filter(None, map(split_run, names))] for names in others]
    splits = [pairs for pairs in splits if len(pairs) == len(paths)]
    match len(runs), len(others), len(splits):
        case 0, 0, _:
            return [(own_name(path), "1") for path in paths]
        case 1, 0, _:
            return list(zip(map(own_name, paths), runs[0], strict=True))
        case 0, 1, 0:
            return [(name, "1") for name in others[0]]
        case 0, 1, 1:
            return splits[0]
        case 1, 1, 0:
            return list(zip(others[0], runs[0], strict=True))
        case 0, 2, 1 if all(map(split_run, others[1])):  # ppo/PPO_3/progress.csv
            return list(zip(others[0], others[1], strict=True))
    raise ValueError(f"the learner and the run cannot be told from a path like {paths[0]}; {ADVICE}")


def _files(source: Path, pattern: str | None) -> list[Path]:
    if not source.is_dir():
        return [source] if source.exists() else _matches(str(source)) or [source]
    for wildcard in IN_A_FOLDER if pattern is None else ["**/*"]:
        found = sorted(source.glob(wildcard))
        if found := [p for p in found if p.is_file() and (not pattern or _regex(pattern).search(_text(p)))]:
            return found
    raise ValueError(f"{source} holds no {f'file like {pattern!r}' if pattern else 'study and no CSV file'}")


def _matches(wildcard: str) -> list[Path]:
    return sorted(map(Path, glob.glob(wildcard)))  # noqa: PTH207 (Path.glob takes no absolute pattern)


def _regex(pattern: str) -> re.Pattern:
    names: list[str] = []
    regex = ""
    for i, piece in enumerate(re.split(FIELD, tidy(Path(pattern).as_posix()))):
        if i % 2 == 0:
            regex += re.escape(piece if i else re.sub(r"^(\.\./)+", "", piece)).replace(r"\*", "[^/]*")
        elif piece in names:
            regex += rf"(?:\{names.index(piece) + 1})"
        else:
            names.append(piece)
            regex += "([^/]+)"
    return re.compile(rf"(?:^|/){regex}$")


def _text(path: Path) -> str:
    return tidy(path.absolute().as_posix())


def _stem(path: Path) -> str:
    return tidy(path.stem.removesuffix(".monitor"))
