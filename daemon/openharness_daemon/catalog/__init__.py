"""The catalog of all sessions and their projects. `catalog.Catalog` is its interface.

Workers import single modules of this package, so it imports nothing itself.
"""
