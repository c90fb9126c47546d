"""The one way in for a table, whatever its source.

`files` and `frames` turn a source into `Columns`. The `schema` gives each a role, `assets` and `tables` take the
numbers out in time order, and `readers` shows them as pandas objects.
"""
