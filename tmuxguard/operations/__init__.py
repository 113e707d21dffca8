"""What can be asked of the daemon. The socket, the client, HTTP and MCP all derive from this."""
