"""A dev server that does, on request, each thing that a proxy may get wrong. It takes its port from $PORT."""

import asyncio
import hashlib
import os

from aiohttp import web

MIB = 1024 * 1024
routes = web.RouteTableDef()
# The requests that are being answered now, by path.
at_work = []
released = asyncio.Event()


@web.middleware
async def as_a_dev_server(request, handler):
    if request.host != f"localhost:{os.environ['PORT']}":
        raise web.HTTPForbidden(text="This host is not allowed.")
    at_work.append(request.path)
    try:
        return await handler(request)
    finally:
        at_work.remove(request.path)


@routes.get("/")
async def page(request):
    answer = web.Response(text=f'<html><head></head><a href="{request.url}next">on</a>', content_type="text/html")
    answer.enable_compression()
    return answer


@routes.get("/small")
async def small(request):
    answer = web.Response(text="small")
    if "close" in request.query:
        answer.force_close()
    return answer


@routes.route("*", "/echo{rest:.*}")
async def echo(request):
    digest, size = hashlib.sha256(), 0
    async for piece in request.content.iter_any():
        digest.update(piece)
        size += len(piece)
    seen = {"target": request.raw_path, "headers": list(request.headers.items())}
    return web.json_response({**seen, "size": size, "digest": digest.hexdigest()})


@routes.get("/away")
async def away(request):
    raise web.HTTPFound(request.url.with_path("/small"))


@routes.get("/events")
async def events(request):
    answer = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await answer.prepare(request)
    await answer.write(b"data: first\n\n")
    await released.wait()
    released.clear()
    await answer.write(b"data: second\n\n")
    return answer


@routes.post("/release")
async def release(_):
    released.set()
    return web.Response()


@routes.get("/at-work")
async def list_work(_):
    return web.json_response(at_work[:-1])


@routes.get("/download/{mebibytes}")
async def download(request):
    count = int(request.match_info["mebibytes"])
    answer = web.StreamResponse(headers={"content-length": str(count * MIB)})
    await answer.prepare(request)
    for number in range(count):
        await answer.write(bytes([number % 256]) * MIB)
    return answer


@routes.get("/broken/{how}")
async def broken(request):
    half = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"
    request.transport.write({"silent": b"", "junk": b"SSH-2.0\r\n\r\n", "half": half}[request.match_info["how"]])
    request.transport.close()
    return web.Response()


@routes.get("/socket")
async def socket(request):
    if request.headers.get("origin") != f"http://{request.host}":
        raise web.HTTPForbidden(text="This origin is not allowed.")
    answer = web.WebSocketResponse(protocols=["reload"], max_msg_size=0)
    await answer.prepare(request)
    await answer.send_str("hello")
    async for message in answer:
        await answer.send_bytes(message.data[::-1])
    return answer


app = web.Application(middlewares=[as_a_dev_server])
app.add_routes(routes)
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]), handler_cancellation=True, access_log=None)
