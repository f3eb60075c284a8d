"""The socket: JSON-RPC 2.0, one value per line."""
