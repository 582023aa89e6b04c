"""`spanmill review`: a page for checking OUTPUT's answers in their documents, which teaches a guide."""

import getpass
import logging
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from spanmill.configs import ModelSettings, RequestSettings, Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.published import Published, analysis_session, published
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.reviews import store_reviews
from spanmill.jobs.review.browser.fitting import GuideFitter
from spanmill.jobs.review.browser.pictures import Pictures
from spanmill.jobs.review.browser.sampling import Sampler
from spanmill.jobs.review.following import Followed, documents_of, follow, stored_reviews
from spanmill.jobs.review.teach import guide_path
from spanmill.jobs.runtime.failures import one_line_errors
from spanmill.jobs.runtime.store import Location
from spanmill.reader.guide.guide import Guide, load_guide
from spanmill.reader.guide.reviews import Review
from spanmill.reader.request import Request
from spanmill.service.listening import listening, token_for
from spanmill.service.review.app import Desk
from spanmill.service.review.decisions import DecisionLog
from spanmill.service.review.learning import Learning
from spanmill.service.review.sample import SampledDocument
from spanmill.service.review.server import serve_page
from spanmill.service.review.worklist import Worklist

log = logging.getLogger("spanmill")


def review_output(
    output: Location,
    guide: Location | None = None,
    *,
    unsure: bool = False,
    documents: Location | None = None,
    name_col: str | None = None,
    **settings: Any,
) -> None:
    """Serve the review page until SIGTERM or Ctrl-C, and write what it learns to `guide`.

    With `unsure` it starts on the cells that are not sure. `documents` is where INPUT's files are now.
    """
    resolved = load_settings(**settings)
    token, path = token_for(resolved.host), guide_path(guide) if guide else None
    with listening(resolved) as listener, analysis_session(resolved, output, preload=None) as session:
        source = published(session, output)
        record, reviews = source.record, _earlier_reviews(source)
        asked = _as_asked(record)
        sampler = Sampler(Request.load(asked).for_each(asked.questions), reviews, name_col)
        log.info("drawing a sample of %s", source.output.root)
        first = sampler.draw(source)
        if not first.documents:
            raise SpanmillError(f"{source.output.root} has no row that was read, so nothing to review")

        def draw(known: Collection[str]) -> list[SampledDocument]:
            with one_line_errors(), session.scope() as scope:  # a run may have replaced the table
                return sampler.draw(published(scope, output), known).documents

        def store(new: Sequence[Review]) -> None:
            with one_line_errors():
                store_reviews(source.output, new)

        start = _starting_guide(path, record)
        start = Guide(lessons=start.lessons, verdicts=[*start.verdicts, *reviews.verdicts])
        fitter = GuideFitter(_model_settings(resolved, record), asked, start, path, resolved.sure_precision)
        pictures = Pictures(session, documents or record.documents_folder or record.input)
        with closing(fitter), closing(pictures):
            worklist = Worklist(
                first.documents, None if first.is_all else draw, "unsure" if unsure else "teach"
            )
            decisions, learning = DecisionLog(store, _user()), Learning(worklist, fitter)
            desk = Desk(worklist, decisions, learning, pictures.of_page, path.name if path else None)
            serve_page(desk, listener, resolved, token)


def _earlier_reviews(source: Published) -> Followed:
    reviews = stored_reviews(source.table.sparkSession, source.output)
    return follow(reviews, documents_of(reviews, source.pairs(), source.record.layout) if reviews else [])


def _as_asked(record: RunRecord) -> Settings:
    """The run's questions and their settings, but for its guide."""
    asked = {key: value for key, value in record.settings.items() if key in RequestSettings.model_fields}
    return record.layout.model_copy(update=asked | {"guide": None})


def _model_settings(settings: Settings, record: RunRecord) -> ModelSettings:
    """With the run's model, unless another is named."""
    own = ModelSettings.of(settings)
    if "model" in settings.model_fields_set:
        return own
    return own.model_copy(update={"model": record.settings.get("model", own.model)})


def _starting_guide(path: Path | None, record: RunRecord) -> Guide:
    """GUIDE as it is, or else the lessons that the run had, where they can still be found."""
    if path and path.exists():
        return load_guide(str(path))
    with suppress(KeyError, SpanmillError):
        return Guide(lessons=load_guide(record.settings["guide"] or "").lessons)
    return Guide(lessons=[])


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "unknown"
