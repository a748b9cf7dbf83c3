import html
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Self

from . import _core

StrPath = str | os.PathLike[str]


def as_frame(page: str) -> str:
    """A report for a notebook, in a frame that keeps its style to itself."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 720px; border: 0"></iframe>'


class Folder(os.PathLike[str]):
    """The files of a run or a comparison. Until they are saved, they are temporary and go with the object."""

    def __init__(self, path: StrPath | None) -> None:
        self._path = Path(tempfile.mkdtemp(prefix="lvzoo-") if path is None else path).absolute()
        self._temporary = (
            weakref.finalize(self, shutil.rmtree, self._path, ignore_errors=True) if path is None else None
        )

    def __fspath__(self) -> str:
        return str(self._path)

    @property
    def path(self) -> Path | None:
        """Where it is saved, if it is."""
        return None if self._temporary else self._path

    def save(self, path: StrPath, force: bool = False) -> Self:
        """Writes the folder that the command line reads, and works there from now on."""
        target = Path(path).absolute()
        if target.resolve() == self._path.resolve():
            return self
        if target.resolve() in self._path.resolve().parents or self._path.resolve() in target.resolve().parents:
            raise ValueError(f"{path} and {self._path} lie one inside the other; choose another folder")
        _core.claim_folder(str(target), force)
        shutil.copytree(self._path, target, dirs_exist_ok=True)
        if self._temporary:
            self._temporary()
        self._temporary, self._path = None, target
        return self

    def _repr_html_(self) -> str | None:
        page = self._path / "report.html"
        return as_frame(page.read_text(encoding="utf-8")) if page.exists() else None
