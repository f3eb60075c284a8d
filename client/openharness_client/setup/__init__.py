"""`init`, `uninstall` and `doctor`. This file imports nothing, since queries use `grants`."""
