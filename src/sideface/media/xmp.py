"""Face regions and keywords in an XMP packet, read and changed in place.

RDF has several spellings for one value: a field is an element or an attribute, and a structure is
marked `parseType="Resource"` or wrapped in an `rdf:Description`. All are read, and kept as they
are.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lxml import etree

from sideface.core.errors import DataError

Element = etree._Element
Area = tuple[float, float, float, float]
"""The middle's x and y, the width and the height, as shares of the photo's sides."""

_SPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "sideface": "urn:sideface:1/",
}
# Each keyword field, its kind of list, and what stands before a name in it.
_KEYWORDS = (
    ("dc:subject", "rdf:Bag", ""),
    ("lr:hierarchicalSubject", "rdf:Bag", "People|"),
    ("digiKam:TagsList", "rdf:Seq", "People/"),
    ("Iptc4xmpExt:PersonInImage", "rdf:Bag", ""),
)
_MWG, _MICROSOFT = ("mwg-rs:Regions", "mwg-rs:RegionList"), ("MP:RegionInfo", "MPRI:Regions")
_NAMED, _GUESSED = "Named in sideface", "Guessed by sideface"
_OUR_KEYWORDS = "sideface:Keywords"
_EMPTY = f'<x:xmpmeta xmlns:x="{_SPACES["x"]}"><rdf:RDF xmlns:rdf="{_SPACES["rdf"]}"/></x:xmpmeta>'


@dataclass(frozen=True, eq=False)
class Region:
    """`is_ours` if sideface wrote it, and then perhaps as a mere guess."""

    name: str
    area: Area
    is_microsoft: bool
    is_ours: bool
    is_guess: bool
    element: Element


class Packet:
    def __init__(self, data: bytes = b"") -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_blank_text=True)
        try:
            # Writers pad a packet with blanks or zeros; in UTF-16, zeros are part of the text.
            is_wide = b"\0" in data[:4]
            self._root = etree.fromstring(
                (data if is_wide else data.strip(b"\0 \r\n")) or _EMPTY, parser
            )
        except etree.XMLSyntaxError as error:
            raise DataError(f"it is not well-formed XMP ({error.msg})") from None
        rdf = next(self._root.iter(_full("rdf:RDF")), None)
        if rdf is None or self._root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
            raise DataError("it is XML, but not XMP")
        self._rdf = rdf

    def to_bytes(self) -> bytes:
        tree = self._root.getroottree()
        return etree.tostring(tree, encoding="utf-8", pretty_print=True, xml_declaration=False)

    def regions(self) -> list[Region]:
        """Its faces, named or not: those of the Metadata Working Group's schema, then
        Microsoft's."""
        found = []
        for item in self._region_items(*_MWG):
            area, note = _child(item, "mwg-rs:Area"), _text(item, "mwg-rs:Description")
            if area is not None and _text(item, "mwg-rs:Type").lower() in ("face", ""):
                numbers = _numbers(_text(area, f"stArea:{side}") for side in "xywh")
                if numbers and _text(area, "stArea:unit").lower() == "pixel":
                    numbers = self._in_shares(numbers)
                if numbers:
                    marks = (note in (_NAMED, _GUESSED), note == _GUESSED)
                    found.append(Region(_text(item, "mwg-rs:Name"), numbers, False, *marks, item))
        for item in self._region_items(*_MICROSOFT):
            if numbers := _numbers(_text(item, "MPReg:Rectangle").split(",")):
                left, top, width, height = numbers
                middle, name = (left + width / 2, top + height / 2), "MPReg:PersonDisplayName"
                twins = [r for r in found if r.is_ours and math.dist(r.area[:2], middle) < 1e-4]
                marks = (bool(twins), any(twin.is_guess for twin in twins))
                found.append(
                    Region(_text(item, name), (*middle, width, height), True, *marks, item)
                )
        return found

    def add_region(self, name: str, area: Area, size: tuple[int, int], is_guess: bool) -> None:
        """In both schemas, and before any unnamed region, at which digiKam stops reading."""
        regions = self._property(_MWG[0])
        if _child(regions, "mwg-rs:AppliedToDimensions") is None:
            sides = _new(regions, "mwg-rs:AppliedToDimensions", is_structure=True)
            _fill(sides, {"stDim:w": size[0], "stDim:h": size[1], "stDim:unit": "pixel"})
        item = _first_item(regions, _MWG[1])
        note = _GUESSED if is_guess else _NAMED
        _fill(item, {"mwg-rs:Name": name, "mwg-rs:Type": "Face", "mwg-rs:Description": note})
        numbers = {f"stArea:{side}": f"{n:.6f}" for side, n in zip("xywh", area, strict=True)}
        _fill(
            _new(item, "mwg-rs:Area", is_structure=True), {**numbers, "stArea:unit": "normalized"}
        )
        x, y, width, height = area
        corner = ", ".join(f"{n:.6f}" for n in (x - width / 2, y - height / 2, width, height))
        item = _first_item(self._property(_MICROSOFT[0]), _MICROSOFT[1])
        _fill(item, {"MPReg:PersonDisplayName": name, "MPReg:Rectangle": corner})

    def rename(self, region: Region, name: str) -> None:
        field = "MPReg:PersonDisplayName" if region.is_microsoft else "mwg-rs:Name"
        fields = _fields(region.element)
        if _full(field) in fields.attrib:
            fields.set(_full(field), name)
        elif (child := _child(region.element, field)) is not None:
            child.text = name
        else:
            _fill(region.element, {field: name})

    def remove(self, region: Region) -> None:
        _remove(region.element)

    def set_people(self, names: Iterable[str]) -> None:
        """Keywords for these people. Of the others, only those that we added are taken away."""
        names, ours = list(dict.fromkeys(names)), self._list(_OUR_KEYWORDS, "rdf:Bag")
        added = [item.text or "" for item in ours]
        ours[:] = []
        for field, kind, prefix in _KEYWORDS:
            items, wanted = self._list(field, kind), [prefix + name for name in names]
            for item in list(items):
                if item.text not in wanted and f"{field} {item.text}" in added:
                    _remove(item)
            for word in wanted:
                is_new = all(item.text != word for item in items)
                if is_new:
                    _new(items, "rdf:li").text = word
                if is_new or f"{field} {word}" in added:
                    _new(ours, "rdf:li").text = f"{field} {word}"
        for items in (ours, *(self._list(field, kind) for field, kind, _ in _KEYWORDS)):
            if not len(items):
                _remove(items.getparent())
        for description in [each for each in self._rdf if not len(each) and len(each.attrib) < 2]:
            _remove(description)

    def mentions(self, name: str) -> bool:
        values = self._rdf.xpath("//text() | //@*")
        return any(name.casefold() in str(value).casefold() for value in values)  # type: ignore[union-attr]

    def _in_shares(self, area: Area) -> Area | None:
        sides = _child(self._property(_MWG[0]), "mwg-rs:AppliedToDimensions")
        size = None if sides is None else _numbers(_text(sides, f"stDim:{s}") for s in "whwh")
        return size and _numbers(str(part / whole) for part, whole in zip(area, size, strict=True))

    def _found(self, name: str) -> list[Element]:
        return self._rdf.findall(f"{_full('rdf:Description')}/{_full(name)}")

    def _region_items(self, structure: str, field: str) -> Iterator[Element]:
        for each in self._found(structure):
            if (items := _child(each, field)) is not None:
                yield from items.findall(f"*/{_full('rdf:li')}")

    def _property(self, name: str, *, is_structure: bool = True) -> Element:
        if found := self._found(name):
            return found[0]
        # All of a packet's descriptions must be about the same thing.
        first = self._rdf.find(_full("rdf:Description"))
        about = "" if first is None else first.get(_full("rdf:about"), "")
        description = etree.SubElement(
            self._rdf, _full("rdf:Description"), {_full("rdf:about"): about}
        )
        return _new(description, name, is_structure=is_structure)

    def _list(self, name: str, kind: str) -> Element:
        """A field's list. A lone value, as some tools write one, becomes its first item."""
        lone = [each.attrib.pop(_full(name), "") for each in self._rdf.iterfind("*")]
        field = self._property(name, is_structure=False)
        if not len(field):
            items, lone, field.text = _new(field, kind), [*lone, field.text or ""], None
            for text in (str(each) for each in lone if each.strip()):
                _new(items, "rdf:li").text = text
        return next(field.iterchildren("*"), field)


def _full(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_SPACES[prefix]}}}{local}"


def _fields(structure: Element) -> Element:
    inner = structure.find(_full("rdf:Description"))
    return structure if inner is None else inner


def _child(structure: Element, name: str) -> Element | None:
    return _fields(structure).find(_full(name))


def _text(structure: Element, name: str) -> str:
    child = _child(structure, name)
    return (_fields(structure).get(_full(name), "") if child is None else child.text or "").strip()


def _numbers(texts: Iterable[str]) -> Area | None:
    try:
        x, y, width, height = map(float, texts)
    except ValueError:
        return None
    is_usable = math.isfinite(x + y + width + height) and width > 0 < height
    return (x, y, width, height) if is_usable else None


def _new(parent: Element, name: str, *, is_structure: bool = False) -> Element:
    prefix = name.split(":")[0]
    if prefix != "rdf":
        parent = _fields(parent)
        if parent.tag != _full("rdf:Description") and _full("rdf:parseType") not in parent.attrib:
            # A structure of attributes alone can take no element until it is wrapped.
            attributes = {str(key): str(value) for key, value in parent.attrib.items()}
            parent.attrib.clear()
            parent = etree.SubElement(parent, _full("rdf:Description"), attributes)
    marks = {_full("rdf:parseType"): "Resource"} if is_structure else {}
    return etree.SubElement(parent, _full(name), marks, nsmap={prefix: _SPACES[prefix]})


def _fill(structure: Element, fields: dict[str, object]) -> None:
    for name, value in fields.items():
        _new(structure, name).text = str(value)


def _first_item(structure: Element, field: str) -> Element:
    holder = _child(structure, field)
    holder = _new(structure, field) if holder is None else holder
    items = next(holder.iterchildren("*"), None)
    items = _new(holder, "rdf:Bag") if items is None else items
    item = _new(items, "rdf:li", is_structure=True)
    items.insert(0, item)
    return item


def _remove(element: Element | None) -> None:
    if element is not None and (parent := element.getparent()) is not None:
        parent.remove(element)
