"""Which cell a stored review is about, as documents and questions change."""

from spanmill.jobs.review.documents import AskedQuestion, ReviewedDocument
from spanmill.jobs.review.following import follow
from spanmill.reader.guide.verdicts import Compact, document_digest

TEXT = "The rent is $950 a month. The laws of Ohio govern this lease."
LAW, NAME = AskedQuestion("Which law governs this?", "law", "text"), ("path", "a.txt")


def document(text=TEXT, asked=LAW, names=(NAME,)):
    digests = (document_digest(text), Compact(text).digest) if text else (None, None)
    return ReviewedDocument("a.txt", *digests, text, set(names), [asked])


def review(words="Ohio", names=(NAME,), text=TEXT):
    start = text.index(words)
    return document(text).review(LAW, list(names), [(start, start + len(words))], corrected=True)


def outcome(reviews, *documents, is_whole=True):
    """The settled answers, the reasons of the lapses, and how many reviews' documents are absent."""
    followed = follow(reviews, documents, is_whole)
    settled = [
        own.text[slice(*verdict.spans_in(own.text)[0])]
        for own, _, verdict, _ in followed.cells.values()
        if not verdict.doubt
    ]
    counts = followed.counts()
    assert (counts.held, counts.lapsed) == (len(settled), len(counts.lapses))
    return settled, [lapse.reason for lapse in counts.lapses], counts.absent


def test_a_review_follows_its_questions_name_or_its_words_and_its_documents_name_or_its_text():
    for now in [
        document(asked=AskedQuestion("Whose law applies?", "law", "passage")),
        document(asked=AskedQuestion("which law governs this", "governing_law", "text")),
        document(TEXT + "\r\n", names=()),
        document("Amended. " + TEXT),
    ]:
        assert outcome([review()], now) == (["Ohio"], [], 0)
        [verdict] = follow([review()], [now]).verdicts
        assert (verdict.question, verdict.question_name) == now.asked[0][:2]


def test_a_lapse_says_why():
    for documents, reason in [
        ([document(TEXT.replace("Ohio", "Utah"))], "its words no longer stand where they answered"),
        ([document(asked=AskedQuestion("Who pays?", "payer", "text"))], "its question is no longer asked"),
        ([document(None)], "its document could not be read"),
        ([document(TEXT + " One."), document(TEXT + " Two.")], "several documents have its name"),
    ]:
        assert outcome([review(), review("of Ohio")], *documents) == ([], [reason], 0)


def test_a_document_that_is_not_there_is_a_lapse_only_if_it_may_have_changed():
    assert outcome([review()]) == outcome([review(names=())], is_whole=False) == ([], [], 1)
    assert "has no name" in outcome([review(names=())])[1][0]


def test_another_text_under_the_same_name_is_left_alone_and_a_later_review_ends_a_lapse():
    assert outcome([review()], document(), document(TEXT + " Copy.")) == (["Ohio"], [], 0)
    amended = TEXT.replace("Ohio", "Utah")
    assert outcome([review(), review("Utah", text=amended)], document(amended)) == (["Utah"], [], 0)
