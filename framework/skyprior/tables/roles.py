"""Decide which column, or which constant, plays each of a model's roles."""

import math
from collections.abc import Mapping, Sequence

from skyprior.data import Column
from skyprior.errors import InputError, listed, located, unknown
from skyprior.tables.sheet import Sheet, folded

Assignment = Mapping[str, str | float]


def check_roles(columns: Sequence[Column], given: Assignment) -> None:
    """Refuse what is wrong whatever the table holds."""
    by_role = {column.role: column for column in columns}
    with located("[data.columns]"):
        for role, value in given.items():
            if role not in by_role:
                raise unknown("role", role, by_role)
            if isinstance(value, str) or (value is False and not by_role[role].required):
                continue
            if isinstance(value, bool):
                raise InputError(f"{role!r} must be a column's name, in quotes.")
            if by_role[role].kind not in ("error", "coefficient"):
                raise InputError(f"{role!r} must be a column's name, in quotes.")
            if not math.isfinite(value) or (value < 0 and by_role[role].kind == "error"):
                raise InputError(f"{role!r} cannot be {value:g}.")


def assign_roles(columns: Sequence[Column], given: Assignment, sheet: Sheet) -> Assignment:
    """Fill in the roles that the user did not name with the columns named after them."""
    assigned: dict[str, str | float] = {}
    taken = {folded(name) for name in given.values() if isinstance(name, str)}
    for column in columns:
        role = column.role
        if role in given:
            assigned |= {} if given[role] is False else {role: given[role]}
        elif sheet.has(role) and folded(role) not in taken:
            partner = given.get(column.of or "", column.of)
            if column.of and folded(str(partner)) != folded(column.of):
                raise InputError(
                    f"{column.of} is the column {partner!r}, so the column {role!r} may belong to "
                    f'something else. Under [data.columns], set {role} = "{role}", or to false.'
                )
            assigned[role] = role
        elif column.required and not any(
            other in given or sheet.has(other) for other in column.unless
        ):
            number = ", or to one number for all rows" if column.kind == "error" else ""
            raise InputError(
                f"no column is given for the role {role!r}. Under [data.columns], set {role} to "
                f"one of {listed(name for name in sheet.names if name)}{number}."
            )
    return assigned
