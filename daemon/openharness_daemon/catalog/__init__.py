"""Which session belongs to which project. `catalog.Catalog` is the way in.

Workers import single modules of this package, so it imports nothing itself.
"""
