"""The cues that nobody has reviewed, by ascending confidence, and the review's progress."""

from subtool.captions.confidence import CueAssessment, TranscriptErrors
from subtool.document import Cue, Document, Span

# A cue's confidence, then its transcript span, which does not change when the cue is retimed.
SortKey = tuple[float, Span]


class ConfidenceQueue:
    """`assessments` has one item per cue of the document last passed to `update_cues`."""

    def __init__(self, document: Document) -> None:
        self._errors = TranscriptErrors(document)
        self.has_probabilities = self._errors.has_probabilities
        self.assessments: list[CueAssessment] = []
        self._cues: tuple[Cue, ...] = ()
        self._position: SortKey | None = None  # of the cue that the last step selected
        self.update_cues(document)

    def update_cues(self, document: Document) -> None:
        """Assess the cues of `document` that have changed, and update the totals."""
        cached = dict(zip(map(id, self._cues), self.assessments, strict=True))
        self._cues = document.cues
        self.assessments = [
            cached.get(id(cue)) or self._errors.assess_cue(cue) for cue in self._cues
        ]
        self.low_confidence_count = sum(item.is_low_confidence for item in self.assessments)
        self.reviewed_fraction = self._errors.compute_reviewed_fraction(
            self.assessments, document.deleted_spans
        )

    @property
    def is_unreliable(self) -> bool:
        return self._errors.is_unreliable(self.low_confidence_count)

    def step_to_cue(self, direction: int, current_index: int | None) -> int | None:
        """Return the index of the next (`direction` 1) or previous (-1) cue, or None.

        If the user has left the last step's cue unreviewed and is at another, `current_index`, a
        forward step returns to it. After the highest confidence it wraps around to the lowest.
        """
        entries, position = self._list_pending_cues(), self._position
        if direction < 0:
            entry = max((item for item in entries if position and item[0] < position), default=None)
        else:
            later_entries = [
                (key, index)
                for key, index in entries
                if not position or key > position or (key == position and index != current_index)
            ]
            entry = min(later_entries or entries, default=None)
        if entry is None:
            return None
        self._position, cue_index = entry
        return cue_index

    def _list_pending_cues(self) -> list[tuple[SortKey, int]]:
        return [
            ((item.confidence, item.transcript_span), index)
            for index, item in enumerate(self.assessments)
            if not item.is_reviewed
        ]
