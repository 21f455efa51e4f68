"""The cached property that takes no lock."""

from dataclasses import dataclass

from rglm.caching import cached_property


@dataclass(frozen=True)
class Holder:
    @cached_property
    def value(self):
        """A new list."""
        return []


def test_a_value_is_computed_once_for_each_instance():
    first, second = Holder(), Holder()
    assert first.value is first.value
    assert first.value is not second.value
    assert Holder.value.__doc__ == "A new list."
