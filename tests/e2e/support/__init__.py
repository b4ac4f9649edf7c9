"""What the end-to-end tests import. Their fixtures are in conftest.py."""

from .engine import (
    BUSYBOX,
    GAUDI_IMAGE,
    GIT_IMAGE,
    PASSWORD,
    PRIVATE_REGISTRY,
    REDIS_IMAGE,
    REGISTRY,
    SCRATCH,
    USERNAME,
    Engine,
    EngineError,
)
from .files import BUILD, DATA, ROOT, TOOLS, write_files
from .programs import OTHER_USER, USER, Process, Program, Result, Terminal, give_to
from .waiting import unavailable, wait_until

__all__ = [
    "BUILD",
    "BUSYBOX",
    "DATA",
    "GAUDI_IMAGE",
    "GIT_IMAGE",
    "OTHER_USER",
    "PASSWORD",
    "PRIVATE_REGISTRY",
    "REDIS_IMAGE",
    "REGISTRY",
    "ROOT",
    "SCRATCH",
    "TOOLS",
    "USER",
    "USERNAME",
    "Engine",
    "EngineError",
    "Process",
    "Program",
    "Result",
    "Terminal",
    "give_to",
    "unavailable",
    "wait_until",
    "write_files",
]
