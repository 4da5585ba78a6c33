"""Holds images out of training, in whole groups, so that every class is on both sides."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from inspection.geometry import Box
from training.data.samples import Sample
from training.data.unions import Unions

HELD_OUT_SHARE = 1 / 8

Group = list[Sample]

_GOOD = -1
_BLOCKS = 8
_LEAST_BLOCK_PX = 512
_LEAST_LOTS = 4


def hold_out(groups: Sequence[Group]) -> tuple[list[Sample], list[Sample]]:
    """What is learned and what is held out. It depends on the images' content, not their names."""
    groups = sorted(groups, key=lambda group: min(s.picture.digest for s in group))
    counts = [Counter(kind for sample in group for kind in _kinds(sample)) for group in groups]
    total, held, chosen = sum(counts, Counter[int]()), Counter[int](), set[int]()
    for kind in sorted(total, key=lambda kind: (total[kind], kind)):
        for index, own in enumerate(counts):
            wanted = total[kind] * HELD_OUT_SHARE - held[kind]
            if index in chosen or not own[kind] or (held[kind] and own[kind] > 2 * wanted):
                continue
            if all(held[k] + own[k] <= total[k] * (0.5 if held[kind] else 0.7) for k in own):
                chosen.add(index)
                held += own
    for bad in (True, False):
        # When every class is too rare or too bunched to share, one group must still go.
        candidates = [index for index, group in enumerate(groups) if _is_bad(group) == bad]
        if len(candidates) > 1 and chosen.isdisjoint(candidates):
            last = {i for i in candidates if any(n == total[k] for k, n in counts[i].items())}
            chosen.add(min(candidates, key=lambda index: (index in last, len(groups[index]))))
    learn = [s for index, group in enumerate(groups) if index not in chosen for s in group]
    return learn, _mixed([groups[index] for index in sorted(chosen)])


def by_lot(groups: Sequence[Group]) -> list[Group]:
    """Joins the groups of each lot, if enough lots with defects remain to split."""
    unions, firsts = Unions(), dict[str, int]()
    for index, group in enumerate(groups):
        for lot in {sample.lot for sample in group if sample.lot}:
            unions.join(index, firsts.setdefault(lot, index))
    lots = [[s for index in joined for s in groups[index]] for joined in unions.groups(len(groups))]
    return lots if len(lots) >= _LEAST_LOTS and not too_few(lots) else list(groups)


def too_few(groups: Sequence[Group]) -> bool:
    """Whether one side of a split would be empty, or have none of the defects."""
    return len(groups) < 2 or sum(map(_is_bad, groups)) == 1


def in_blocks(group: Group) -> list[Group]:
    """Cuts large frames across their longer side, between defects where it can."""
    width, height = group[0].width, group[0].height
    length, down = max(width, height), height >= width
    count = min(_BLOCKS, length // _LEAST_BLOCK_PX)
    if count < 2 or any((s.width, s.height) != (width, height) for s in group):
        return [group]
    spans = [mark.box_xyxy[down::2] for sample in group for mark in sample.marks]
    cuts, reach = [0], length // count // 4
    for even in (length * step // count for step in range(1, count)):
        near = sorted(range(even - reach, even + reach, 8), key=lambda cut: abs(cut - even))
        cuts.append(min(near, key=lambda cut: sum(start < cut < end for start, end in spans)))
    boxes = [
        Box(0, start, width, end) if down else Box(start, 0, end, height)
        for start, end in itertools.pairwise([*cuts, length])
    ]
    return [[sample.block(box) for sample in group] for box in boxes]


def _kinds(sample: Sample) -> set[int]:
    return {mark.kind for mark in sample.marks} or {_GOOD}


def _is_bad(group: Group) -> bool:
    return any(sample.marks for sample in group)


def _mixed(groups: Sequence[Group]) -> list[Sample]:
    """Each class is spread evenly, and a part's second image comes after the others' first."""
    turns = [s for turn in itertools.zip_longest(*groups) for s in turn if s]
    frequency = Counter(kind for sample in turns for kind in _kinds(sample))
    strata = defaultdict(list)
    for sample in turns:
        strata[min(_kinds(sample), key=lambda kind: (frequency[kind], kind))].append(sample)
    places = {
        sample: (index / len(stratum), -kind)
        for kind, stratum in strata.items()
        for index, sample in enumerate(stratum)
    }
    return sorted(turns, key=places.__getitem__)
