"""Find plugins through their entry points, and look up what they provide."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.plugin import hooks

KINDS = ("candidate_sources", "encoders", "evidence", "edge_builders", "filters", "similarities")


@cache
def plugin_manager() -> pluggy.PluginManager:
    """All installed plugins. Call ``register`` on it to add one that is not installed."""
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    for name in sorted(entry_points(group=hooks.PROJECT).names):
        with naming(f"The plugin {name!r} cannot be loaded"):
            manager.load_setuptools_entrypoints(hooks.PROJECT, name)
    return manager


def providers(kind: str) -> dict[str, tuple[str, Any]]:
    """Each name of one of ``KINDS``, with its plugin and what it stands for."""
    found: dict[str, tuple[str, Any]] = {}
    for hook in getattr(plugin_manager().hook, f"moleranker_{kind}").get_hookimpls():
        with naming(f"The plugin {hook.plugin_name!r} cannot list its {kind}"):
            provided = dict(hook.function())
        for name, item in provided.items():
            if name in found:
                raise MoleRankerError(f"The plugins {found[name][0]!r} and {hook.plugin_name!r} both provide {name!r}.")
            found[name] = hook.plugin_name, item
    return found


def registered(kind: str) -> dict[str, Any]:
    return {name: item for name, (_, item) in providers(kind).items()}


def resolve(kind: str, name: str) -> Any:
    known = registered(kind)
    if name not in known:
        raise MoleRankerError(f"{name!r} is none of the {kind.replace('_', ' ')}; choose from {', '.join(known)}.")
    return known[name]


@contextmanager
def blame(kind: str, name: str) -> Iterator[None]:
    """Name the plugin in whatever goes wrong inside the block."""
    with naming(f"{name!r} of the plugin {providers(kind)[name][0]!r} failed"):
        yield


@contextmanager
def naming(culprit: str) -> Iterator[None]:
    """Turn a fault in someone else's code into one sentence."""
    try:
        yield
    except MoleRankerError:
        raise
    except Exception as error:
        raise MoleRankerError(f"{culprit}: {type(error).__name__}: {error}") from error
