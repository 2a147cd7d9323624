"""Records of checks as JUnit XML, which CI services display."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

TAGS = {"fail": "failure", "error": "error", "known": "skipped", "unsupported": "skipped"}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(code: str, records: Sequence[Mapping[str, Any]]) -> str:
    """Known failures and unsupported checks count as skipped."""
    tags = [TAGS.get(record["status"]) for record in records]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"lensval: {code}", tests=str(len(records)))
    suite.attrib |= {key: str(tags.count(tag)) for key, tag in counts.items()}
    for record, tag in zip(records, tags, strict=True):
        name, seconds = f"{record['name']}[{record['profile']}]", f"{record['seconds']:.3f}"
        case = SubElement(suite, "testcase", classname=code, name=name, time=seconds)
        if tag:
            message = ": ".join(filter(None, [record["status"], record["reason"]]))
            SubElement(case, tag, message=message).text = record["counterexample"]
    indent(root)
    return NOT_XML.sub("?", tostring(root, encoding="unicode")) + "\n"
