"""Made-up German delivery notes and Japanese invoices, with model-labelled values as records hold them."""

import random
from datetime import date, timedelta

GERMAN = {
    "customer": {"text": "Wer ist der Empfänger?"},
    "delivered": {"text": "Wann wurde geliefert?", "type": "date"},
    "weight": {"text": "Wie hoch ist das Gesamtgewicht?", "type": "number"},
    "goods": {"text": "Welche Waren wurden geliefert?", "type": "list"},
    "order": {"text": "Wie lautet die Bestellnummer?"},
}
JAPANESE = {
    "seller": {"text": "発行した会社はどこですか"},
    "total": {"text": "合計金額はいくらですか", "type": "number"},
}

_SYLLABLES = ["ber", "lin", "mül", "hau", "sen", "dor", "kra", "wei", "ßel", "rot", "fen", "gär"]
_GOODS = ["Schrauben", "Rote Ziegel", "Dachlatten", "Kalk", "Feiner Sand", "Rohre", "Gips", "Weiße Fliesen"]
_KANJI = "山川田中村井松竹森林石原高橋青木北南東西"


def _name(rng):
    return "".join(rng.choices(_SYLLABLES, k=rng.randint(2, 3))).capitalize()


def _german(number):
    return f"{number:,}".replace(",", ".")


def delivery_note(seed):
    """Its text and its values. Two suppliers lay it out, and one note in three has no order number."""
    rng = random.Random(seed)
    customer = (
        f"{' '.join(_name(rng) for _ in range(rng.randint(1, 3)))} {rng.choice(['GmbH', 'KG', 'e.K.'])}"
    )
    delivered = date(2024, 1, 1) + timedelta(rng.randrange(360))
    ordered, day = (f"{each:%d/%m/%Y}" for each in (delivered - timedelta(rng.randint(3, 30)), delivered))
    goods = {name: rng.randint(1001, 4000) for name in rng.sample(_GOODS, rng.randint(1, 4))}
    order = [f"B-{rng.randrange(10**5):05}"] if seed % 3 else []
    rows = [f"{at:<6}{name:<24}{_german(kilos):>8}" for at, (name, kilos) in enumerate(goods.items(), 1)]
    total = _german(sum(goods.values()))
    if seed % 2:
        head = ["Baustoffe Nord AG", "LIEFERSCHEIN", f"Empfänger: {customer}", f"Fahrer: {_name(rng)}"]
        head += [f"Bestellt am: {ordered}    Geliefert am: {day}", *(f"Bestellung: {each}" for each in order)]
        foot = [f"Gesamtgewicht: {total} kg", f"Nutzlast: {_german(rng.randint(9000, 24000))} kg"]
    else:
        head = ["Hofmann & Söhne KG", "", f"{'Lieferdatum':<16}{'Auftrag vom':<16}Kunde"]
        head += [f"{day:<16}{ordered:<16}{customer}", "", *(f"Ihre Nummer {each}" for each in order)]
        foot = [
            f"{'Summe':<30}{total:>8}",
            f"Beleg K-{rng.randrange(10**5):05}, Ware geprüft von {_name(rng)}",
        ]
    values = {
        "customer": [customer.upper()],
        "delivered": [delivered.isoformat()],
        "weight": [str(sum(goods.values()))],
        "goods": list(goods),
        "order": order,
    }
    return "\n".join([*head, f"{'Pos':<6}{'Artikel':<24}{'Kilo':>8}", *rows, *foot]), values


def japanese_invoice(seed):
    rng = random.Random(seed)
    buyer, seller = (
        f"{''.join(rng.sample(_KANJI, rng.randint(2, 4)))}{rng.choice(['商事', '工業'])}" for _ in "ab"
    )
    net = 10 * rng.randint(1000, 90000)
    text = (
        f"請求書\n{buyer}御中\nこの請求書は{seller}が発行しました。"
        f"小計は{net:,}円、消費税は{net // 10:,}円、合計は{net + net // 10:,}円です。"
    )
    return text, {"seller": [seller], "total": [str(net + net // 10)]}
