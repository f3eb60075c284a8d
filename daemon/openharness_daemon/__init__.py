"""The OpenHarness daemon: the session catalog, the Builder and the Runner."""
