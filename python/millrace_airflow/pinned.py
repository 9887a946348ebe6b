"""A run keeps its code: the version's copies of files are read in place of the DAG folder's, under the same paths."""

import builtins
import io
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any

import jinja2

from .setup import is_installed, is_within


class Overlay:
    """`copies` mirrors part of `root`."""

    def __init__(self, root: str, copies: str) -> None:
        self.root = root
        self.copies = copies
        self._roots = {root, os.path.realpath(root)}

    def relative(self, path: str) -> str | None:
        """Where in the DAG folder a file or its copy is."""
        path = os.path.abspath(path)
        folders = (folder for folder in (self.copies, *self._roots) if path == folder or is_within(path, folder))
        folder = next(folders, None)
        relative = folder and path[len(folder) + 1 :]
        # A virtual environment may lie in the folder.
        return None if relative and is_installed(os.sep + relative + os.sep) else relative

    def copy_of(self, path: str) -> str | None:
        relative = self.relative(path)
        copy = None if relative is None else os.path.join(self.copies, relative)
        return copy if copy and os.path.exists(copy) else None

    def original_of(self, path: str) -> str:
        relative = self.relative(path)
        return path if relative is None else os.path.join(self.root, relative)

    def with_copies(self, folders: Sequence[str]) -> list[str]:
        return [one for folder in folders for one in (self.copy_of(folder), folder) if one is not None]

    def spec_of(self, name: str, copy: str) -> ModuleSpec:
        loader = SourceFileLoader(name, copy)
        spec = spec_from_file_location(name, self.original_of(copy), loader=loader, submodule_search_locations=None)
        assert spec
        return spec

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        folders = list(sys.path if path is None else path)
        searched = self.with_copies(folders)
        found = PathFinder.find_spec(name, searched, target) if searched != folders else None
        if not found:
            return None
        locations = found.submodule_search_locations
        if found.origin and is_within(found.origin, self.copies):
            found = self.spec_of(name, found.origin)
        if locations is not None and any(is_within(folder, self.copies) for folder in locations):
            found.submodule_search_locations = list(dict.fromkeys(map(self.original_of, locations)))
        return found

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        plain_open = builtins.open
        start_loader = jinja2.FileSystemLoader.__init__
        written: set[str] = set()

        def open_copy(file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
            path = None if isinstance(file, int) else os.fspath(file)
            copy = self.copy_of(path) if isinstance(path, str) else None
            if copy and not set(mode) <= set("rbt"):
                written.add(copy)
            return plain_open(copy if copy and copy not in written else file, mode, *rest, **options)

        def search_copies(loader: jinja2.FileSystemLoader, *arguments: Any, **options: Any) -> None:
            start_loader(loader, *arguments, **options)
            loader.searchpath = self.with_copies(loader.searchpath)

        builtins.open = io.open = open_copy
        jinja2.FileSystemLoader.__init__ = search_copies  # type: ignore[method-assign, assignment]
