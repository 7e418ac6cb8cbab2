"""Derive subject labels from image paths. Ambiguous layouts raise ValueError."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from .files import SUFFIXES

PathParts = tuple[str, ...]  # from the name of the root directory to the file name

_COPY_SUFFIX = re.compile(r"(?<=\S)(?: - Copy| copy)(?: \d+| \(\d+\))?$")
_NUMBER_SUFFIX = re.compile(
    r"([\s_.-]+\d+|([\s_.-]+\d+)?\s*\(\d+\))$"
)  # ana_01, Ana (2), ana_01 (2)
_POSE_SUFFIX = re.compile(r"(.*\d)\.[^\W\d]+")  # subject01.glasses
_CAMERA_NAME = re.compile(
    r"(?i)_?(img|image|dsc[a-z]?|pxl|pic|picture|photo|frame|scan)?[\d\s_.()-]*"
)
_TRAINING_SPLIT = re.compile(r"(?i)train(ing)?[\s_-]?(set|data|images|\d+)?")


def label_images(paths: list[Path], root: Path, rule: str) -> dict[Path, str]:
    """Label the images under `root` by a rule of `find_people`, omitting unlabeled ones."""
    root_name, depth = Path(os.path.abspath(root)).name, len(root.parts)
    # macOS stores names decomposed (NFD), but typed labels are composed (NFC).
    parts = {
        path: tuple(unicodedata.normalize("NFC", part) for part in (root_name, *path.parts[depth:]))
        for path in paths
    }
    if rule == "auto":
        if subdirectory_paths := {
            path: path_parts for path, path_parts in parts.items() if len(path_parts) > 2
        }:
            _require_directory_per_subject(
                list(subdirectory_paths.values()), len(parts) - len(subdirectory_paths), root
            )
            parts, rule = subdirectory_paths, "folder"
        else:
            rule = "name" if _has_labels_in_names([path.name for path in paths], root) else "folder"
    return dict(zip(parts, _get_label_parser(rule)(list(parts.values())), strict=True))


def _get_label_parser(rule: str) -> Callable[[list[PathParts]], list[str]]:
    parsers: dict[str, Callable[[list[PathParts]], list[str]]] = {
        "folder": lambda paths: [parts[1 if len(parts) > 2 else 0] for parts in paths],
        "parent": lambda paths: [parts[-2] for parts in paths],
        "name": lambda paths: _parse_subjects([parts[-1] for parts in paths]),
        "word": lambda paths: [_split_words(parts[-1])[0] for parts in paths],
    }
    if rule in parsers:
        return parsers[rule]
    try:
        pattern = re.compile(rule)
    except (re.error, TypeError) as error:
        raise ValueError(f"the label pattern {rule!r} is malformed: {error}") from None
    if not pattern.groups:
        raise ValueError(
            f"labels must be auto, {', '.join(parsers)} or a regular expression with a group, "
            f"not {rule!r}"
        )
    return lambda paths: [_match_label(pattern, "/".join(parts[1:])) for parts in paths]


def _match_label(pattern: re.Pattern[str], path: str) -> str:
    if not ((match := pattern.search(path)) and match[1]):
        raise ValueError(f"the pattern '{pattern.pattern}' finds no label in {path}")
    return match[1]


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\s_.()-]+", text) or [text]


def _parse_subjects(names: list[str]) -> list[str]:
    """Return the file names without extension, pose and number."""
    stems = [_COPY_SUFFIX.sub("", os.path.splitext(name)[0]) for name in names]
    # If numbers have a separator, as in s1_2, digits without one belong to the subject's name.
    number_pattern = (
        _NUMBER_SUFFIX if any(map(_NUMBER_SUFFIX.search, stems)) else re.compile(r"\d+$")
    )
    subjects = []
    for name, stem in zip(names, stems, strict=True):
        pose_match = _POSE_SUFFIX.fullmatch(stem if Path(name).suffix.lower() in SUFFIXES else name)
        subjects.append(pose_match[1] if pose_match else number_pattern.sub("", stem) or stem)
    return subjects


def _has_labels_in_names(names: list[str], root: Path) -> bool:
    """Whether the names differ by more than a number. Raises ValueError if they are ambiguous."""
    labels = _parse_subjects(names)
    counts = Counter(labels)
    camera_labels = [label for label in counts if _CAMERA_NAME.fullmatch(label)]
    has_numeric_pairs = len(counts) < len(names) and all(map(str.isdecimal, counts))  # as in 3_1
    if len(counts) == 1 or (len(camera_labels) == len(counts) and not has_numeric_pairs):
        return False
    if ambiguous := camera_labels[0] if camera_labels else _find_ambiguous_label(counts):
        raise ValueError(
            f"the label of {root / names[labels.index(ambiguous)]} is ambiguous: give "
            f'labels="name" for \'{ambiguous}\', labels="word" for the first word, '
            'labels="folder" if all show one person, or a regular expression'
        )
    return True


def _find_ambiguous_label(counts: Counter[str]) -> str | None:
    """Return a label whose later words may not be part of the name, as in ``ana_smiling``."""
    label_words = {label: tuple(_split_words(label.casefold())) for label in counts}
    label_counts = Counter(label_words.values())
    first_counts = Counter(w[0] for w in label_words.values())
    tail_counts = Counter(w[1:] for w in label_words.values())
    ambiguous = []
    for label, words in label_words.items():
        if label_counts[words] > 1 or any(
            words[:end] in label_counts for end in range(1, len(words))
        ):
            return label  # Ana beside ana, or ana_glasses beside ana
        if words[0].isdecimal() and counts[label] == 1:
            ambiguous.append(label)  # 01_ana
        elif 1 < first_counts[words[0]] < len(label_words) and (
            counts[label] == 1 or tail_counts[words[1:]] > 1
        ):
            ambiguous.append(label)
    # Require a majority: among many subjects, a few share a first name.
    return ambiguous[0] if 2 * len(ambiguous) > len(counts) else None


def _require_directory_per_subject(
    subdirectory_paths: list[PathParts], top_level_count: int, root: Path
) -> None:
    """Raise ValueError if the subdirectories appear not to be subjects."""
    directories = sorted({parts[1] for parts in subdirectory_paths})
    nested_counts = Counter(
        second for _, second in {parts[1:3] for parts in subdirectory_paths if len(parts) > 3}
    )
    is_nested = all(len(parts) > 3 for parts in subdirectory_paths)
    if top_level_count > len(subdirectory_paths):
        cause = f"most images are at the same level as {root / directories[0]}"
        advice = 'labels="name"'
    elif training := next(filter(_TRAINING_SPLIT.fullmatch, directories), None):
        cause = f"'{training}' appears to be a data set split"
        advice = f'{root / training} alone, or labels="{"parent" if is_nested else "name"}"'
    elif is_nested and len(directories) < sum(count > 1 for count in nested_counts.values()):
        cause = f"'{nested_counts.most_common(1)[0][0]}' and others recur in its subdirectories"
        advice = 'labels="parent"'
    else:
        return
    raise ValueError(
        f"the labels in {root} are ambiguous, since {cause}: give {advice}; or "
        'labels="folder" if each subdirectory is one person'
    )
