"""`agentrota-session VERB`: the agent's tools as commands, for an agent without MCP."""

import argparse
import contextlib
import http.client
import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit

from agentrota.runner.turn.tools import TOOLS_BY_VERB, URL_VARIABLE

# The commands whose words are all one text, even those that start with a dash.
_ONE_TEXT = {"ask": "question", "skip": "reason", "comment": "body"}
_MARKDOWN = "Markdown, or - to read it from standard input."


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"agentrota-session {verb}")
    match verb:
        case "describe":
            parser.add_argument("--repository", help="Its folder name. Needed only if there are several.")
            parser.add_argument("title")
            parser.add_argument("body", nargs="?", default="", type=_text, help=_MARKDOWN)
        case "attach":
            parser.add_argument("--name", help="The name that people see. Default: the file's own.")
            parser.add_argument("path", metavar="FILE", type=os.path.abspath)
        case "review":
            parser.add_argument("summary", type=_text, help=_MARKDOWN)
            for flag in ("--line", "--removed-line"):
                parser.add_argument(flag, nargs=2, action="append", default=[], metavar=("FILE:LINE", "TEXT"))
        case "issue":
            parser.add_argument("title")
            parser.add_argument("body", type=_text, help=_MARKDOWN)
        case "labels":
            parser.add_argument("labels", metavar="LABEL", nargs="+")
        case _:
            parser.add_argument(_ONE_TEXT[verb], nargs="+", help=_MARKDOWN)
    return parser


def _text(typed: str) -> str:
    return sys.stdin.buffer.read().decode(errors="replace") if typed == "-" else typed


def _arguments(verb: str, words: list[str]) -> dict[str, Any]:
    if verb in _ONE_TEXT and words not in (["-h"], ["--help"]):
        return {_ONE_TEXT[verb]: _text(" ".join(words))}
    arguments = vars(_parser(verb).parse_intermixed_args(words))
    if verb == "review":
        arguments["comments"] = [
            {
                "path": place.rpartition(":")[0],
                "line": place.rpartition(":")[2],
                "body": _text(body),
                "removed": removed,
            }
            for flag, removed in (("line", False), ("removed_line", True))
            for place, body in arguments.pop(flag)
        ]
    return arguments


def run(verb: str, words: list[str]) -> None:
    if URL_VARIABLE not in os.environ:
        sys.exit(f"agentrota-session {verb} works only in an agent's command.")
    url = urlsplit(os.environ[URL_VARIABLE])
    call = {"name": TOOLS_BY_VERB[verb], "arguments": _arguments(verb, words)}
    with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("POST", url.path, json.dumps({"id": 1, "method": "tools/call", "params": call}))
        result = json.load(connection.getresponse())["result"]
    if result.get("isError"):
        sys.exit(result["content"][0]["text"])
