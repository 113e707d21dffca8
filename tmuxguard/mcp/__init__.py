"""The MCP front: `tmuxguard mcp`. It needs the `[mcp]` extra."""
