import copy
import html
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any, Self

from . import _core

StrPath = str | os.PathLike[str]


def as_frame(page: str) -> str:
    """A report for a notebook, in a frame that keeps its style to itself."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 720px; border: 0"></iframe>'


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked process has a copy of the object, and none of its folder
        shutil.rmtree(path, ignore_errors=True)


class _Place:
    """A folder on disk, which a comparison shares with its runs. A temporary one goes with the last of them."""

    def __init__(self, path: StrPath | None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="lvzoo-") if path is None else path).absolute()
        self.removal = weakref.finalize(self, _remove, self.path, os.getpid()) if path is None else None

    def move_to(self, path: Path) -> None:
        if self.removal:
            self.removal()
        self.removal, self.path = None, path


def _contents(folder: Path) -> dict[bytes, bytes]:
    return {name: (folder / os.fsdecode(name)).read_bytes() for name in _core.own_files(os.fsencode(folder))}


class Folder(os.PathLike[str]):
    """The files of a run or a comparison. Until they are saved, they are temporary and go with the object.

    A pickle holds the files. It opens as the same saved folder if that still has them, and otherwise as not saved.
    A copy is never saved, so that changing it leaves the original alone.
    """

    def __init__(self, path: StrPath | None) -> None:
        self._place = None if path is None else _Place(path)
        self._within = Path()

    def _write(self, path: Path, force: bool) -> None:
        """Writes whatever is only in memory."""

    @property
    def _path(self) -> Path:
        if self._place is None:
            place = _Place(None)
            self._write(place.path, force=False)
            self._place = place
        return self._place.path / self._within

    def __fspath__(self) -> str:
        return str(self._path)

    @property
    def path(self) -> Path | None:
        """Where it is saved, if it is."""
        return None if self._place is None or self._place.removal else self._path

    def save(self, path: StrPath, force: bool = False) -> Self:
        """Writes the folder that the command line reads, and works there from now on."""
        target = Path(path).absolute()
        if self._place is None:
            self._write(target, force)
            self._place = _Place(target)
            self._moved()
            return self
        if target.resolve() == self._path.resolve():
            return self
        if target.resolve() in self._path.resolve().parents or self._path.resolve() in target.resolve().parents:
            raise ValueError(f"{path} and {self._path} lie one inside the other; choose another folder")
        _core.copy_folder(os.fsencode(self._path), os.fsencode(target), force)
        if self._within.parts:
            self._place, self._within = _Place(target), Path()
        else:
            self._place.move_to(target)
        self._moved()
        return self

    def _moved(self) -> None:
        """Brings up to date whatever names its files."""

    def __getstate__(self) -> dict[str, Any]:
        remade = ("_place", "_within", "_held", "_modules", "_classifier")
        attributes = {name: value for name, value in vars(self).items() if name not in remade}
        return {"attributes": attributes, "path": self.path, "files": _contents(self._path)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_there = state["path"] is not None and _contents(state["path"]) == state["files"]
        Folder.__init__(self, state["path"] if is_there else None)
        vars(self).update(state["attributes"])
        for name, contents in () if is_there else state["files"].items():
            file = self._path / os.fsdecode(name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
        self._moved()

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__({**self.__getstate__(), "path": None})
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__({**copy.deepcopy(self.__getstate__(), memo), "path": None})
        return twin

    def _repr_html_(self) -> str | None:
        page = self._path / "report.html"
        return as_frame(page.read_text(encoding="utf-8")) if page.exists() else None
