"""A pandas or Polars frame, or an array, as named columns of numbers or of text."""

from typing import Any, NamedTuple

import numpy as np

_LARGEST_EXACT_INTEGER = 2**53


class Column(NamedTuple):
    name: str
    cells: np.ndarray | list[str]
    """NaN or an empty text is missing."""


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and (hasattr(data, "items") or hasattr(data, "get_columns"))


def _texts(values: list[Any]) -> list[str]:
    absent = ("None", "nan", "<NA>", "NaT")
    return [value if isinstance(value, str) else "" if str(value) in absent else str(value) for value in values]


def _are_exact(numbers: np.ndarray) -> bool:
    return not (np.abs(numbers) >= _LARGEST_EXACT_INTEGER).any()


def _pandas_cells(series: Any) -> np.ndarray | list[str]:
    series = series.infer_objects()
    if series.dtype.kind in "iuf":
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
        if series.dtype.kind == "f" or _are_exact(numbers):
            return np.asarray(numbers)
    places, levels = series.factorize()
    return list(np.array([*map(str, levels), ""], dtype=object)[places])


def _polars_cells(series: Any) -> np.ndarray | list[str]:
    if series.dtype.is_numeric():
        numbers = series.cast(float).to_numpy()
        if series.dtype.is_float() or _are_exact(numbers):
            return np.asarray(numbers)
    return _texts(series.to_list())


def _title(name: Any, place: int) -> str:
    if isinstance(name, tuple):
        return "_".join(str(part) for part in name if part != "")
    # A frame made from an array has its columns' numbers as names.
    return f"x{name}" if not isinstance(name, str) and name == place else str(name)


def columns_of(table: Any) -> list[Column]:
    """Of a frame, or of an array [rows] or [rows, ...]."""
    if hasattr(table, "get_columns"):
        return [Column(series.name, _polars_cells(series)) for series in table.get_columns()]
    if is_frame(table):
        return [Column(_title(name, place), _pandas_cells(cells)) for place, (name, cells) in enumerate(table.items())]
    return [
        Column(f"x{place}", cells if cells.dtype.kind in "biuf" else _texts(cells.tolist()))
        for place, cells in enumerate(table.reshape(len(table), -1).T)
    ]


def _joined(parts: list[np.ndarray | list[str]]) -> np.ndarray | list[str]:
    if not any(isinstance(part, list) for part in parts):
        return np.concatenate(parts)
    return [cell for part in parts for cell in (part if isinstance(part, list) else _texts(part.tolist()))]


def columns_of_sequences(sequences: list[Any], label: str) -> tuple[Column, ...]:
    """Frames or arrays end to end by their columns' names, beside the reader's column for their numbers."""
    tables: list[dict[str, np.ndarray | list[str]]] = []
    for place, sequence in enumerate(sequences, 1):
        columns = columns_of(sequence) if len(sequence) > 0 else []
        tables.append(dict(columns))
        if not columns or len(tables[-1]) < len(columns) or tables[-1].keys() != tables[0].keys():
            raise ValueError(
                f"<{label}>:{place}: the sequence has the shape {sequence.shape}, and needs at least one step "
                f"with each of the first one's columns once: {', '.join(tables[0])}"
            )
    owners = np.repeat(np.arange(len(sequences)), [len(sequence) for sequence in sequences])
    return (
        Column("<sequence>", owners),
        *(Column(name, _joined([each[name] for each in tables])) for name in tables[0]),
    )
