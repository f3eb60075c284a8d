"""`init`, `uninstall` and `doctor`. Import nothing here: queries use `grants` and `service`."""
