"""TTML and DFXP reader. Each `p` element becomes a cue, or several if its spans are timed.

ttconv parses times, colours and positions. Its document model is not used: it has no line numbers,
and drops the paragraphs of a `div` that has `begin` but no `end`. A paragraph without a region is
read, although the standard hides it.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby, pairwise
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ttconv import isd, model
from ttconv.imsc import attributes as imsc
from ttconv.imsc.style_properties import StyleProperties
from ttconv.utils import parse_color

from subtool.document import MAX_TIME_MS, Document, Markup, Span
from subtool.formats.dialects import SRT, TextStyle
from subtool.formats.markup import convert_runs_to_tags, render_markup
from subtool.formats.placement import TOP_PERCENT
from subtool.formats.reader_base import DocumentBuilder, SubtitleParseError
from subtool.formats.timestamps import parse_time
from subtool.languages import UNKNOWN_LANGUAGE, find_language

MAX_NESTING_DEPTH = 50
MAX_TAG_COUNT = 1_000_000
MAX_BOUNDARY_COUNT = 200  # distinct span times per paragraph (guess); splitting is quadratic
_TIMECODE = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[:;](\d{1,3})(?:\.\d+)?")
_VISIBLE_STYLES = {("display", "auto"), ("visibility", "visible")}
_HIDDEN_STYLES = {("display", "none"), ("visibility", "hidden")}
_STYLE_NAMES = {
    *("fontStyle", "fontWeight", "textDecoration", "color", "ruby", "space", "display"),
    *("visibility", "origin", "extent", "position", "displayAlign"),
}

Styles = dict[str, str]
TimedRun = tuple[str, Styles, Span]

logging.getLogger("ttconv").addHandler(logging.NullHandler())


def parse_ttml(text: str) -> Document:
    root = _parse_xml(text)
    visitor = _BodyVisitor(root)
    for body in root.findall("body"):
        visitor.visit_element(body, (0, MAX_TIME_MS), {"space": root.get("space", "")})
    return visitor.builder.build_document(find_language(root.get("lang", "")) or UNKNOWN_LANGUAGE)


def _parse_xml(text: str) -> Element:
    """Return the root element, without namespace prefixes and with a `line` attribute on each tag.

    Prefixes need no declaration. Entities are rejected, never expanded.
    """
    if text.count("<") > MAX_TAG_COUNT:
        raise SubtitleParseError(f"more XML tags than the limit of {MAX_TAG_COUNT:,}")
    skipped_line_count = text[: len(text) - len(text.lstrip())].count("\n")
    parser, builder = expat.ParserCreate(), TreeBuilder()
    stack: list[Element] = []

    def start_element(name: str, attributes: dict[str, str]) -> None:
        if len(stack) >= MAX_NESTING_DEPTH:
            raise SubtitleParseError(f"elements are nested more than {MAX_NESTING_DEPTH} deep")
        attributes = {key.rpartition(":")[2]: value.strip() for key, value in attributes.items()}
        attributes["line"] = str(parser.CurrentLineNumber + skipped_line_count)
        stack.append(builder.start(name.rpartition(":")[2], attributes))

    def reject_entity(*declaration: object) -> None:
        raise SubtitleParseError("XML entities are not supported; replace them with their text")

    parser.StartElementHandler, parser.CharacterDataHandler = start_element, builder.data
    parser.EndElementHandler = lambda name: builder.end(stack.pop().tag)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_entity
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        line, cause = error.lineno + skipped_line_count, expat.ErrorString(error.code)
        raise SubtitleParseError(f"line {line}: invalid XML: {cause}") from error
    return builder.close()


class _BodyVisitor:
    """Collects cues from the TTML body. An indefinite end time is MAX_TIME_MS."""

    def __init__(self, root: Element) -> None:
        self.root, self.builder = root, DocumentBuilder("ttml")
        self.time_context = _parse_time_context(root)
        self.styles_by_id: dict[str, Styles] = {}
        elements = root.findall("head/styling/style") + root.findall("head/layout/region")
        for element in elements * 2:  # the second pass resolves forward references
            self.styles_by_id[element.get("id", "")] = self._resolve_styles(element)

    def _resolve_styles(self, element: Element) -> Styles:
        """Return the merged style attributes of `element`, its region and the styles it uses."""
        styles: Styles = {}
        for name in f"{element.get('region', '')} {element.get('style', '')}".split():
            styles |= self.styles_by_id.get(name, {})
        for nested in element.findall("style"):
            styles |= self._resolve_styles(nested)
        styles |= {key: value for key, value in element.items() if key in _STYLE_NAMES}
        for animation in element.findall("set"):  # text that is visible at any time is kept
            styles.update(_VISIBLE_STYLES & animation.attrib.items())
        return styles

    def _resolve_span(self, element: Element, parent_span: Span) -> Span:
        """Return the element's absolute (start, end) in ms, given its parent's in `parent_span`."""
        start, end = parent_span
        times = {"begin": 0, "end": MAX_TIME_MS, "dur": MAX_TIME_MS}
        for key in times:
            if key in element.attrib:
                times[key] = _parse_time_ms(element.attrib[key], self.time_context)
        begin, stop, duration = times.values()
        return start + begin, min(end, start + stop, start + begin + duration)

    def visit_element(self, element: Element, parent_span: Span, styles: Styles) -> int:
        """Add the cues in `element`, which inherits `styles`. Return the element's end in ms."""
        styles = styles | self._resolve_styles(element)
        try:
            start, end = self._resolve_span(element, parent_span)
            if element.tag == "p":
                return self._add_cues(element, (start, end), styles)
        except ValueError as error:
            text = " ".join(" ".join(element.itertext()).split())
            self.builder.report_invalid_cue(int(element.attrib["line"]), str(error), text)
            return parent_span[0]
        latest_end = start
        for child in element:
            if child.tag in ("div", "p"):
                origin = latest_end if element.get("timeContainer") == "seq" else start
                latest_end = max(latest_end, self.visit_element(child, (origin, end), styles))
        return end if {"end", "dur"} & element.attrib.keys() else latest_end

    def _add_cues(self, paragraph: Element, span: Span, styles: Styles) -> int:
        """Add a cue for each interval of unchanging text. Return the end of `paragraph` in ms."""
        runs = list(self._iter_timed_runs(paragraph, span, styles))
        end = span[1]
        if end == MAX_TIME_MS:
            end = max((stop for _, _, (_, stop) in runs if stop < MAX_TIME_MS), default=end)
        if max(span[0], end) >= MAX_TIME_MS:
            raise ValueError("the cue has no end time")
        line, top = int(paragraph.attrib["line"]), _is_top_positioned(styles, self.root)
        for interval, active_runs in _group_runs_by_interval(runs, (span[0], end)):
            self.builder.add_cue(Markup(line, interval, _render_runs(active_runs, styles)), top)
        return end

    def _iter_timed_runs(self, element: Element, span: Span, styles: Styles) -> Iterator[TimedRun]:
        """Yield (text, styles, time span) per text node, skipping metadata and ruby annotations."""
        if styles.get("ruby") in ("text", "textContainer", "delimiter"):
            return
        yield "\n" if element.tag == "br" else _get_visible_text(element.text, styles), styles, span
        origin = span[0]
        for child in element:
            if child.tag not in ("metadata", "set", "desc", "title", "agent"):
                child_span = span
                with suppress(ValueError):  # a span with an invalid time is read as untimed
                    child_span = self._resolve_span(child, (origin, span[1]))
                yield from self._iter_timed_runs(
                    child, child_span, styles | self._resolve_styles(child)
                )
                origin = child_span[1] if element.get("timeContainer") == "seq" else origin
            yield _get_visible_text(child.tail, styles), styles, span


def _get_visible_text(text: str | None, styles: Styles) -> str:
    """Return `text` with whitespace collapsed as `styles` specify, or "" if it is not displayed."""
    is_ruby_container = styles.get("ruby") in ("container", "baseContainer")
    if not text or _HIDDEN_STYLES & styles.items() or (is_ruby_container and text.isspace()):
        return ""
    return text if styles.get("space") == "preserve" else re.sub(r"[ \t\n]+", " ", text)


def _group_runs_by_interval(runs: list[TimedRun], span: Span) -> list[tuple[Span, list[TimedRun]]]:
    """Split the time `span` wherever a text fragment in `runs` appears or disappears.

    Return (interval, visible fragments) pairs, omitting intervals without text. Return `span`
    unsplit if a fragment would never be visible, as when its times are not relative to `span`.
    """
    spans = [(start, min(end, span[1])) for text, _, (start, end) in runs if text.strip()]
    boundaries = sorted({time for pair in spans for time in pair})
    if not 0 < len(boundaries) <= MAX_BOUNDARY_COUNT or any(start >= end for start, end in spans):
        return [(span, runs)]
    return [
        ((start, end), [run for run in runs if run[2][0] < end and start < run[2][1]])
        for start, end in pairwise(boundaries)
        if any(begin <= start < stop for begin, stop in spans)
    ]


def _render_runs(runs: list[TimedRun], styles: Styles) -> str:
    """Return the text fragments in `runs` joined, with SRT tags. `styles` are the paragraph's."""
    groups = groupby((run for run in runs if run[0]), key=lambda run: _parse_text_style(run[1]))
    merged = [("".join(run[0] for run in group), text_style) for text_style, group in groups]
    text = render_markup(convert_runs_to_tags(merged, SRT), SRT, UNKNOWN_LANGUAGE)
    is_preserved = styles.get("space") == "preserve"
    return text if is_preserved else re.sub(r" ((?:<[^<> \u2060]+>)*) +", r" \1", text)


def _parse_time_context(root: Element) -> imsc.TemporalAttributeParsingContext:
    multiplier = root.get("frameRateMultiplier", "1 1").replace(":", " ").partition(" ")
    rate = _parse_rate(root.get("frameRate", "30"))
    rate *= _parse_rate(multiplier[0]) / _parse_rate(multiplier[2])
    context = imsc.TemporalAttributeParsingContext(rate, rate if "frameRate" in root.attrib else 1)
    if "tickRate" in root.attrib:
        context.tick_rate = _parse_rate(root.attrib["tickRate"])
    if root.get("timeBase") == "smpte":
        context.time_base = imsc.TimeBase.smpte
        if root.get("dropMode") == "dropNTSC" and round(rate) in (30, 60):
            context.drop_mode = imsc.DropMode.dropNTSC
            context.frame_rate = Fraction(round(rate) * 1000, 1001)
    return context


def _parse_rate(text: str) -> Fraction:
    if not re.fullmatch(r" *\d{1,12}(\.\d{1,6})?", text) or not float(text):
        raise SubtitleParseError(f"the frame or tick rate '{text[:30]}' is not a positive number")
    return Fraction(text)


def _parse_time_ms(text: str, context: imsc.TemporalAttributeParsingContext) -> int:
    """Return the time expression `text` in milliseconds. Raise ValueError if it is invalid."""
    expression = f"{text}s" if text.isdigit() else text
    if (timecode := _TIMECODE.fullmatch(text)) and int(timecode[4]) <= context.frame_rate + 1:
        expression = "{:0>2}:{}:{}:{:0>2}".format(*timecode.groups())
    elif (time_ms := parse_time(text)) is not None:
        return time_ms
    with suppress(ValueError):
        time_ms = round(imsc.parse_time_expression(context, expression, strict=False) * 1000)
        if time_ms < MAX_TIME_MS:
            return time_ms
    raise ValueError(f"invalid time expression '{text[:30]}'")


def _parse_text_style(styles: Styles) -> TextStyle:
    colour = ""
    with suppress(KeyError, ValueError):
        *rgb, alpha = parse_color(styles["color"]).components
        colour = f"#{bytes(rgb).hex().upper()}" if alpha and rgb != [255, 255, 255] else ""
    return TextStyle(
        italic=styles.get("fontStyle") in ("italic", "oblique"),
        bold=styles.get("fontWeight") == "bold",
        underline="underline" in styles.get("textDecoration", ""),
        colour=colour,
    )


def _is_top_positioned(styles: Styles, root: Element) -> bool:
    """Return whether `styles` position the text in the top TOP_PERCENT percent of the video."""
    region = model.Region("region", model.ContentDocument())
    placement = "Position" if "position" in styles else "Origin"
    with suppress(ValueError, AssertionError):  # the placement is missing or invalid
        if "px" in styles.get(placement.lower(), ""):
            width, height = map(float, root.get("extent", "").replace("px", "").split())
            region.get_doc().set_px_resolution(model.PixelResolutionType(width, height))
        for name, default in (("Extent", "100% 100%"), (placement, "")):
            parser = getattr(StyleProperties, name)
            value = " ".join(styles.get(name.lower(), "").replace("auto", "").split()) or default
            region.set_style(parser.model_prop, parser.extract(None, value))
            getattr(isd.StyleProcessors, name).compute(None, region)
        top = region.get_style(StyleProperties.Origin.model_prop).y.value
        height = region.get_style(StyleProperties.Extent.model_prop).height.value
        anchor_fraction = {"center": 0.5, "after": 1}.get(styles.get("displayAlign", ""), 0)
        return top + anchor_fraction * height < TOP_PERCENT
    return False
