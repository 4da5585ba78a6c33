"""Reads the text that a station's `/metrics` gives."""

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample


def samples(text: str, name: str) -> list[Sample]:
    families = text_string_to_metric_families(text)
    return [sample for family in families for sample in family.samples if sample.name == name]


def value(text: str, name: str, **labels: str) -> float:
    """Of the one sample that has this name and at least these labels."""
    (sample,) = (s for s in samples(text, name) if labels.items() <= s.labels.items())
    return sample.value
