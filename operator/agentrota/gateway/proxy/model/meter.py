"""Computes the cost of one request from the usage that the provider reports in its response."""

import contextlib
from typing import NamedTuple

import genai_prices
from genai_prices.data_snapshot import get_snapshot

from agentrota.api.base import Json
from agentrota.api.step_outcomes import Tokens
from agentrota.clients.records import Spend
from agentrota.gateway.proxy.model.endpoints import Endpoint
from agentrota.gateway.proxy.model.prices import PriceList

_BYTES_PER_TOKEN = 4
_PRICE_OPTIONS = ("service_tier", "speed")


class _ModelUsage(NamedTuple):
    names: tuple[str, ...]
    """The model's names, the most exact first."""
    usage: genai_prices.Usage


class Meter:
    def __init__(self, endpoint: Endpoint, prices: PriceList, model: str, request_bytes: int) -> None:
        self._endpoint = endpoint
        self._prices = prices
        self._requested_model = self._reported_model = model
        self._request_bytes = request_bytes
        self._output_bytes = 0
        self._usage: Json = {}
        self._price_options: dict[str, str] = {}
        self._search_ids: set[str] = set()
        self._charged_usage: list[_ModelUsage] = []
        self._charged = Spend()
        self.complete = False
        """Whether the provider has reported its final usage."""

    def read(self, message: Json) -> bool:
        """Reads one event of a stream, or a whole response. Returns whether it reported usage."""
        kind = message.get("type")
        inner = message.get("message") or message.get("response")
        response = inner if isinstance(inner, dict) else message
        self._reported_model = str(response.get("model") or self._reported_model)
        self._output_bytes += _text_size(message.get("delta") or message.get("choices"))
        self.complete |= kind in ("error", "response.failed")
        finished_items = (
            [message.get("item")] if kind == "response.output_item.done" else response.get("output")
        )
        self._search_ids |= {str(item.get("id")) for item in _objects(finished_items) if _is_search(item)}
        if not isinstance(usage := response.get("usage"), dict):
            return False
        self._usage |= {name: count for name, count in usage.items() if count is not None}
        for name in _PRICE_OPTIONS:
            if isinstance(value := usage.get(name) or response.get(name), str):
                self._price_options[name] = value
        self.complete |= kind != "message_start"
        return True

    def take(self, *, ended: bool = False) -> Spend:
        """The cost since the last call. `ended` says that nothing more will be read."""
        usages = self._iterations() or [_ModelUsage(self._names, self._total(ended))]
        if usages == self._charged_usage:
            return Spend()
        total = Spend()
        for each in usages:
            total = total.plus(self._priced(each))
        difference = total.plus(self._charged, -1)
        self._charged_usage, self._charged = usages, total
        return difference

    @property
    def _names(self) -> tuple[str, ...]:
        return self._reported_model, self._requested_model

    def _total(self, ended: bool) -> genai_prices.Usage:
        reported = self._parse(self._usage)
        usage = reported or genai_prices.Usage()
        # Without an estimate, a client that disconnects before the final usage would pay nothing.
        if ended and (not self.complete or (self._usage and reported is None)):
            usage = reported or genai_prices.Usage(input_tokens=self._request_bytes // _BYTES_PER_TOKEN)
            usage += genai_prices.Usage(output_tokens=self._output_bytes // _BYTES_PER_TOKEN)
        # OpenAI lists its searches in the output, and leaves them out of the usage.
        if self._search_ids:
            usage += genai_prices.Usage(web_searches=len(self._search_ids))
        return usage

    def _iterations(self) -> list[_ModelUsage]:
        """Anthropic's usage for each time that a model ran, if it is reported.

        The top-level counts leave out compactions, advisors and attempts that a fallback model replaced.
        """
        iterations = _objects(self._usage.get("iterations"))
        if not (iterations and self.complete):
            return []
        if any(each.get("type") in ("message", "fallback_message") for each in iterations):
            # Searches are reported only at the top level.
            searches = self._usage.get("server_tool_use")
            top_level = {"input_tokens": 0, "output_tokens": 0, "server_tool_use": searches}
        else:
            top_level = self._usage
        usages = []
        for each in (top_level, *iterations):
            model = str(each.get("model") or self._reported_model)
            is_other_model = model != self._reported_model or each.get("type") == "fallback_message"
            if usage := self._parse(each):
                usages.append(_ModelUsage((model,) if is_other_model else self._names, usage))
        return usages

    def _parse(self, usage: Json) -> genai_prices.Usage | None:
        provider = get_snapshot().find_provider(None, self._endpoint.api_format, None)
        response = {"model": self._reported_model, "usage": usage}
        with contextlib.suppress(ValueError):
            return provider.extract_usage(response, api_flavor=self._endpoint.usage_format or "default")[1]
        return None

    def _priced(self, used: _ModelUsage) -> Spend:
        names, usage = used
        if usage == genai_prices.Usage():
            return Spend()
        cost = self._prices.cost(usage, names, self._price_options)
        tokens = Tokens(
            input=int(usage.input_tokens),
            cached=int(usage.cache_read_tokens),
            output=int(usage.output_tokens),
        )
        if cost is None:
            return Spend(tokens=tokens, unpriced=names[-1][:256] or "(unnamed)")
        return Spend(tokens=tokens, cost_usd=cost)


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _is_search(item: Json) -> bool:
    """OpenAI bills a search, but not the opening or reading of a page."""
    match item:
        case {"type": "web_search_call", "action": {"type": "open_page" | "find_in_page"}}:
            return False
    return item.get("type") == "web_search_call"


def _text_size(delta: object) -> int:
    if isinstance(delta, dict):
        return sum(_text_size(value) for name, value in delta.items() if name not in ("type", "signature"))
    if isinstance(delta, list):
        return sum(map(_text_size, delta))
    return len(delta) if isinstance(delta, str) else 0
