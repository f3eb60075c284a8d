"""One generated module per namespace of the socket."""
