"""The files that a run's agent has attached. A browser never gets one as anything but text or a download."""

from collections.abc import AsyncIterator
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from agentrota import actions
from agentrota.actions import attachments
from agentrota.console.authenticated_request import Authenticated
from agentrota.console.text import plain

router = APIRouter(prefix="/runs/{namespace}/{name}/files/{file_name}")

_SHOWN_BYTES = 500_000


@router.get("")
async def show(page: Authenticated, namespace: str, name: str, file_name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    (file,) = attachments.named(run, [file_name])
    start = b"".join([chunk async for chunk in attachments.content(page.records, run, file, _SHOWN_BYTES)])
    text = None if b"\0" in start else plain(start.decode("utf-8-sig", errors="replace"))
    return page.render("file", run=run, file=file, text=text, shown_bytes=_SHOWN_BYTES)


@router.get("/download")
async def download(page: Authenticated, namespace: str, name: str, file_name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    (file,) = attachments.named(run, [file_name])
    chunks = attachments.content(page.records, run, file)
    # Read before the answer begins, so that a record that is gone gets an error page.
    first = await anext(chunks, b"")

    async def body() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Length": str(file.size),
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return StreamingResponse(body(), headers=headers, media_type="application/octet-stream")
