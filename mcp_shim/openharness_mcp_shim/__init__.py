"""The MCP server that agents start: a thin bridge from stdio to the daemon."""
