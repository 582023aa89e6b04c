import pytest
from random_text import random_plan


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm-roberta", "xlnet"])
def test_windows_hold_every_token_and_overlap_as_set(family, name):
    for seed in range(25):
        plan, settings, tokeniser = random_plan(family(name), seed)
        for row, (_, context) in enumerate(plan.tokens.pairs):
            batch = plan.pack(plan.parts_of([row]))
            assert batch.windows.lengths.max() <= settings.window
            read = []
            sizes = batch.windows.lengths.tolist()
            for window, starts in zip(
                batch.windows.input_ids.split(sizes), batch.char_starts.split(sizes), strict=True
            ):
                ids = window[starts >= 0].tolist()
                shared = settings.overlap if read else 0
                assert ids[:shared] == read[len(read) - shared :]
                assert len(ids) > shared
                read += ids[shared:]
            assert read == tokeniser([context], False).ids.tolist()
