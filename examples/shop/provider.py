"""A stand-in email provider: slow, rate-limited, sometimes down, and true to idempotency keys.

A request on its Unix socket is one line, "KEY<tab>TEXT". The answer is "sent", "busy" or "down".
Each email is appended to the inbox file, which is also how keys outlive a restart.

Lines on standard input steer it: "down" and "up" start and end an outage, and "hang" makes it
send the next email, print "PID<tab>TEXT" for the process that asked, and never answer.
"""

import argparse
import asyncio
import socket
import struct
import sys
import time
from pathlib import Path


class Provider:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.mode = "up"
        self.inbox = options.inbox.open("a", buffering=1)
        self.keys = {line.split("\t")[0] for line in options.inbox.read_text().splitlines()}
        self.sending = 0
        self.allowance = 0.0
        self.topped_up = 0.0

    def admit(self) -> bool:
        """A token bucket, as deep as the number of emails allowed at once."""
        now = time.monotonic()
        earned = (now - self.topped_up) * self.options.rate
        self.allowance = min(self.allowance + earned, self.options.at_once)
        self.topped_up = now
        if self.sending >= self.options.at_once or self.allowance < 1:
            return False
        self.allowance -= 1
        return True

    async def send(self, key: str, text: str) -> None:
        self.sending += 1
        await asyncio.sleep(self.options.latency)
        self.sending -= 1
        if key not in self.keys or self.options.ignore_keys:
            self.keys.add(key)
            self.inbox.write(f"{key}\t{text}\n")

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        key, _, text = (await reader.readline()).decode().rstrip("\n").partition("\t")
        if self.mode == "down":
            writer.write(b"down")
        elif not text or not self.admit():
            writer.write(b"busy")
        else:
            await self.send(key, text)
            if self.mode == "hang":
                self.mode = "up"
                print(f"{peer_pid(writer)}\t{text}", flush=True)
                await reader.read()
            else:
                writer.write(b"sent")
        writer.close()

    async def run(self) -> None:
        await asyncio.start_unix_server(self.serve, self.options.socket, backlog=1024)
        while line := await asyncio.to_thread(sys.stdin.readline):
            self.mode = line.strip()


def peer_pid(writer: asyncio.StreamWriter) -> int:
    peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("3i", peer)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("socket")
    parser.add_argument("inbox", type=Path)
    parser.add_argument("--latency", type=float, default=0.7, help="seconds an email (0.7)")
    parser.add_argument("--rate", type=float, default=100, help="emails a second at most (100)")
    parser.add_argument("--at-once", type=int, default=70, help="emails at once at most (70)")
    parser.add_argument("--ignore-keys", action="store_true", help="send duplicates too")
    asyncio.run(Provider(parser.parse_args()).run())


if __name__ == "__main__":
    main()
