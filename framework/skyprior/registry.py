"""Find installed plugins, and build their components from names and options."""

import functools
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any, TypeVar, cast

import attrs
import pluggy

from skyprior import hookspecs
from skyprior.component import Component, option
from skyprior.errors import InputError, listed, unknown
from skyprior.priors import Interval, Prior
from skyprior.structure import option_names, structure

C = TypeVar("C", bound=Component)
Spec = str | Mapping[str, Any]


@attrs.frozen(kw_only=True)
class Truncation:
    """The options that the framework adds to every prior."""

    lower: float | None = option("Truncate the prior below this value.", None)
    upper: float | None = option("Truncate the prior above this value.", None)


@attrs.frozen
class Entry:
    """A component, and the package that offers it."""

    component: type[Component]
    package: str

    @property
    def qualified_name(self) -> str:
        """The name that tells it from another package's component of the same name."""
        return f"{self.package}:{self.component.name}"


class Registry:
    """The components on offer. A plugin that fails to load is noted, and stops no other."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.broken: dict[str, Exception] = {}
        self._manager = pluggy.PluginManager("skyprior")
        self._manager.add_hookspecs(hookspecs)

    def add(self, plugin: object, package: str) -> None:
        """Register a module or object that implements hooks."""
        others = list(self._manager.get_plugins())
        self._manager.register(plugin, f"{package}:{len(others)}")
        for offered in self._manager.subset_hook_caller("skyprior_components", others)():
            self.entries += [Entry(component, package) for component in offered]

    def add_installed(self) -> None:
        """Load the entry-point group `skyprior`; pluggy's own loader stops at the first error."""
        for point in entry_points(group="skyprior"):
            package = point.dist.name if point.dist else point.module
            try:
                self.add(point.load(), package)
            except Exception as error:
                self.broken[f"{package} ({point.value})"] = error

    def of_kind(self, kind: str) -> list[Entry]:
        """The models, priors, samplers or diagnostics, by name."""
        entries = [entry for entry in self.entries if entry.component.kind == kind]
        return sorted(entries, key=lambda entry: entry.component.name)

    def find(self, base: type[C], name: object) -> type[C]:
        """The one component of this kind that has this plain or qualified name."""
        entries = self.of_kind(base.kind)
        matches = [e for e in entries if name in (e.component.name, e.qualified_name)]
        if len(matches) > 1:
            choices = listed(entry.qualified_name for entry in matches)
            raise InputError(f"several plugins offer the {base.kind} {name!r}. Use: {choices}.")
        if not matches:
            error = unknown(base.kind, name, [entry.component.name for entry in entries])
            failures = [f" Plugin {who} failed to load: {e!r}." for who, e in self.broken.items()]
            raise InputError(f"{error}{''.join(failures)}")
        return cast(type[C], matches[0].component)

    def build(self, base: type[C], spec: C | Spec) -> C:
        """A component from its name, from a table with `name` and options, or as it is."""
        if isinstance(spec, base):
            return spec
        if not isinstance(spec, str | Mapping):
            raise InputError(f'expected a {base.kind}, as in {{ name = "..." }}, not {spec!r}.')
        options = {"name": spec} if isinstance(spec, str) else dict(spec)
        if "name" not in options:
            names = listed(entry.component.name for entry in self.of_kind(base.kind))
            raise InputError(f"the key 'name' is missing. Set it to one of {names}.")
        component = self.find(base, options.pop("name"))
        if issubclass(component, Prior):
            return cast(C, _bounded_prior(component, options))
        return structure(component, options)


def _bounded_prior(family: type[Prior], options: dict[str, Any]) -> Prior:
    if (options.get("lower"), options.get("upper")) != (None, None):
        # Writing an open end as infinity is the same as leaving it out.
        open_ends = list(Interval()._asdict().items())
        options = {key: value for key, value in options.items() if (key, value) not in open_ends}
    added = [key for key in option_names(Truncation) if key not in option_names(family)]
    bounds = structure(Truncation, {key: options.pop(key) for key in added if key in options})
    return structure(family, options, also=added).within(Interval.between(*attrs.astuple(bounds)))


@functools.cache
def installed() -> Registry:
    """The registry of installed plugins, loaded on first use."""
    registry = Registry()
    registry.add_installed()
    return registry


def prior(name: str, **options: Any) -> Prior:
    """An installed prior, as in `prior("normal", mean=1, sd=0.5, lower=0)`."""
    return build(Prior, {"name": name, **options})


def build(base: type[C], spec: C | Spec) -> C:
    """An installed component of any kind, from its name or from a table with `name` and options."""
    return installed().build(base, spec)
