"""What each agent looks like and writes. A provider is a folder here, or an entry point."""

import importlib
import logging
import pkgutil
from functools import cache
from importlib.metadata import entry_points

from tmuxguard.core.errors import NotFoundError
from tmuxguard.core.text import did_you_mean, spelt
from tmuxguard.providers.base import Provider

ENTRY_POINTS = "tmuxguard.providers"


@cache
def all_providers() -> dict[str, Provider]:
    """Each folder's `provider`, and each `Provider` that an installed package names."""
    folders = [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
    found = [importlib.import_module(f"{__name__}.{name}").provider for name in folders]
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            provider = entry.load()
            if not isinstance(provider, Provider):
                raise TypeError(f"{entry.value} is not an instance of Provider")
        except Exception as error:  # one broken plug-in must not take the others with it
            logging.getLogger(__name__).warning("provider %s: %r", entry.name, error)
            broken_providers[entry.name] = f"{type(error).__name__}: {error}"
        else:
            found.append(provider)
    return {provider.name: provider for provider in found}


broken_providers: dict[str, str] = {}
"""Why each plug-in that failed to load did."""


def get_provider(name: str) -> Provider:
    providers = all_providers()
    name = spelt(name, [*providers, *broken_providers]) or name
    if name in providers:
        return providers[name]
    if name in broken_providers:
        raise NotFoundError(f"the provider {name!r} failed to load: {broken_providers[name]}")
    choices = f"choose from {', '.join(sorted(providers))}{did_you_mean(name, providers)}"
    raise NotFoundError(f"unknown provider {name!r}; {choices}")
