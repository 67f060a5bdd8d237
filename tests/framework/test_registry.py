from types import SimpleNamespace

import attrs
import pytest

import skyprior
from skyprior import InputError, Model, registry
from skyprior.structure import fields
from support import Mean


def plugin(*components):
    return type("Plugin", (), {"skyprior_components": skyprior.hookimpl(lambda: components)})


def entry_point(package, load):
    return SimpleNamespace(dist=SimpleNamespace(name=package), value=f"{package}.module", load=load)


@attrs.frozen
class Rival(Mean):
    name = "Mean"


def test_a_broken_plugin_stops_no_other_and_is_named_when_something_is_missing(monkeypatch):
    points = [entry_point("bad", lambda: 1 / 0), entry_point("good", lambda: plugin(Mean))]
    monkeypatch.setattr(registry, "entry_points", lambda group: points)
    found = registry.Registry()
    found.add_installed()
    assert found.build(Model, "Mean") == Mean()
    with pytest.raises(InputError, match=r"bad .* failed to load: ZeroDivisionError"):
        found.build(Model, "other")


def test_two_components_with_one_name_must_be_told_apart():
    found = registry.Registry()
    found.add(plugin(Mean), "first")
    found.add(plugin(Rival), "second")
    with pytest.raises(InputError, match="'first:Mean', 'second:Mean'"):
        found.find(Model, "Mean")
    assert found.find(Model, "second:Mean") is Rival


def test_every_public_name_resolves_and_is_documented():
    for name in skyprior.__all__:
        assert getattr(skyprior, name).__doc__, name


def test_every_built_in_option_has_help():
    assert not registry.installed().broken
    for entry in registry.installed().entries:
        assert all(field.metadata["help"] for field in fields(entry.component))
