"""From a user's table, in any format, to a model's checked rows."""

from skyprior.tables.rows import read_data

__all__ = ["read_data"]
