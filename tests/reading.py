"""A registry's reader, for tests that have no event loop of their own."""

import asyncio
import time

from tmuxguard.daemon.conversations.registry import Registry
from tmuxguard.providers import get_provider

# Longer than the least time between two searches.
BETWEEN_SEARCHES = 0.015


class Reading:
    def __init__(self, provider, process, registry=None, name="ours"):
        provider = get_provider(provider) if isinstance(provider, str) else provider
        self.reader = (registry or Registry()).reader(provider, process, name, lambda: None)
        self.read(None)

    def read(self, search=None):
        time.sleep(BETWEEN_SEARCHES if search else 0)
        return asyncio.run(self.reader.read(search))

    def fault(self, search=None):
        self.read(search)
        return self.reader.fault
