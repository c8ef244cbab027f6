"""An asyncio server. The request "starve" makes its loop compete with a thread for the GIL."""

import asyncio
import sys
import threading
import time


def crunch(done):
    while not done.is_set():
        pass


def starve():
    done = threading.Event()
    threading.Thread(target=crunch, args=(done,)).start()
    for _ in range(130):
        time.sleep(0.0002)
    done.set()


async def serve(reader, writer):
    if await reader.readline() == b"starve\n":
        starve()
    writer.write(b"done\n")
    writer.close()


async def main():
    await (await asyncio.start_unix_server(serve, sys.argv[1])).serve_forever()


asyncio.run(main())
