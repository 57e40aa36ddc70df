"""Says where the user's imported code came from, so that a comparison can tell if both sides ran the same."""

from __future__ import annotations

import importlib.metadata
import inspect
import json
import sys
import urllib.parse

from runner_torch.case import probe


def imported_files() -> set[str]:
    files = set()
    for module in list(sys.modules.values()):
        # A lazy module would import something in answer to `getattr`.
        path = inspect.getattr_static(module, "__file__", None)
        if isinstance(path, str):
            files.add(path)
    return files


def own_files(imported: set[str]) -> list[str]:
    """The imported files that no package installer has put in place."""
    return sorted(path for path in imported if not probe.is_installed(path))


def installed_folders(imported: set[str]) -> list[str]:
    """The folders that imported packages were copied from, as by `pip install .`."""
    folders = set()
    for package in importlib.metadata.distributions():
        # Installers write this file for a package that came from no index (PEP 610).
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if "dir_info" not in origin or origin["dir_info"].get("editable"):
            continue
        if any(str(file.locate()) in imported for file in package.files or []):
            folders.add(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
    return sorted(folders)
