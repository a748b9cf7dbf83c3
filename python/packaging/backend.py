"""Builds the wheel for the PyTorch of the interpreter that runs pip, with a compiler that it sets up for itself."""

import functools
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from scikit_build_core import build

CHECKOUT = Path(__file__).resolve().parents[2]
build_sdist = build.build_sdist
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel


@functools.cache
def _installed_torch() -> list[str]:
    """Its release and its folder. pip hides the environment's packages by variables, which -E ignores."""
    ask = "import torch; print(torch.__version__, torch.__path__[0], sep='\\n')"
    found = subprocess.run([sys.executable, "-E", "-P", "-c", ask], capture_output=True, text=True)
    if found.returncode != 0:
        sys.exit(
            f"lvzoo is built for the PyTorch that is installed, and {sys.executable} cannot import any. "
            f"Install it first; with uv, also give --no-build-isolation.\n{found.stderr}"
        )
    return found.stdout.splitlines()[-2:]


def dynamic_metadata(settings: Any, project: Any) -> dict[str, list[str]]:
    major, minor, *_ = _installed_torch()[0].split(".")
    return {"dependencies": ["numpy", f"torch=={major}.{minor}.*"]}


def _set_up_compiler() -> dict[str, str]:
    """Returns what CMake is to know of it."""
    subprocess.run(["make", "--silent", "-C", CHECKOUT, ".env-wheel/ready"], check=True)
    tools = CHECKOUT / ".env-wheel"
    os.environ.update(
        PATH=f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}",
        CC="clang",
        CXX="clang++",
        CXXFLAGS="-Xclang -fno-pch-timestamp",
        CMAKE_CXX_COMPILER_LAUNCHER="ccache",
        CCACHE_SLOPPINESS="pch_defines,time_macros,include_file_mtime,include_file_ctime",
    )
    return {
        "cmake.define.CMAKE_PREFIX_PATH": str(tools),
        "cmake.define.CMAKE_LINKER_TYPE": "LLD",
        # Clang would find the static C++ runtime first, and a second copy of it beside PyTorch's crashes.
        "cmake.define.CMAKE_MODULE_LINKER_FLAGS": f'-L"{tools}/x86_64-conda-linux-gnu/lib"',
    }


def build_wheel(folder: str, config_settings: dict[str, Any] | None = None, metadata_directory: Any = None) -> str:
    release, torch_folder = _installed_torch()
    settings = {
        "cmake.define.TORCH_RELEASE": release,
        "cmake.define.TORCH_FOLDER": torch_folder,
        "cmake.define.PYTHON_PREFIX": sys.prefix,
        **(config_settings or {}),
    }
    if "cmake.define.LVZOO_BUILD" not in settings:
        settings = _set_up_compiler() | settings
    return build.build_wheel(folder, settings, metadata_directory)
