"""Made-up leases with model-labelled answers: long enough to need a guide, and full of decoys."""

import random

LAW, PETS, LIFT = QUESTIONS = (
    "Which law governs this lease?",
    "Which animals may live here?",
    "Who services the lift?",
)
_PLACES = ["Ohio", "Bavaria", "Quebec", "Kerala", "Wales", "Victoria", "Texas", "Jalisco"]
_ANIMALS = ["cats", "goldfish", "small dogs", "rabbits", "canaries"]
_FILLER = [
    "The tenant shall pay {n} euros for water on the first day of each month.",
    "Notices go by post to the office of the agent in {place}.",
    "The landlord shall obey every law about smoke alarms within {n} days.",
    "No nail longer than {n} millimetres may be driven into a wall.",
    "The garden is mown {n} times a year at the cost of the landlord.",
    "Keys that are lost are replaced for a fee of {n} euros.",
    "Guests from {place} may stay for {n} nights without leave.",
]


def lease(seed):
    """Its text, and the gold answers of each question. Two in three allow pets, and none has a lift."""
    rng = random.Random(seed)

    def filler():
        return rng.choice(_FILLER).format(n=rng.randint(2, 90), place=rng.choice(_PLACES))

    clauses = [" ".join(filler() for _ in range(4)) for _ in range(25)]
    place, animal = rng.choice(_PLACES), rng.choice(_ANIMALS)
    law = rng.choice(
        [
            f"This lease is construed under the statutes of {place}.",
            f"Any dispute is construed and decided under the statutes of {place}.",
        ]
    )
    pets = [f"The tenant may keep {animal} as pets in the flat."] if seed % 3 else []
    for sentence in (law, *pets):
        clauses.insert(rng.randint(3, len(clauses)), f"{filler()} {sentence} {filler()}")
    return "\n\n".join(clauses), {LAW: [f"the statutes of {place}"], PETS: [animal] * len(pets), LIFT: []}


def labelled(seeds):
    rows = [
        (seed, question, text, gold)
        for seed in seeds
        for text, golds in [lease(seed)]
        for question, gold in golds.items()
    ]
    return dict(zip(("id", "question", "context", "gold"), map(list, zip(*rows, strict=True)), strict=True))
