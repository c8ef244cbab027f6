"""Reading a process's marker channel, laid out as in include/contract/channel.h."""

import ctypes
import mmap
import re
from ctypes import c_char, c_double, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from pathlib import Path
from types import SimpleNamespace

STATES = ("unsaid", "resumed", "paused", "detached")
TYPES = "none frame snapshot task metadata counter marker spawn enter leave".split()
VALUES = ("unsigned", "signed", "real", "text")


def layout(kind=ctypes.Structure, /, **fields):
    return type("Layout", (kind,), {"_fields_": list(fields.items())})


Span = layout(begin_ns=c_uint64, name=c_uint32)
Thread = layout(tid=c_uint32, muted=c_uint32, name=c_uint32, frames=Span * 4, tasks=Span * 11)
Value = layout(
    ctypes.Union,
    unsigned=c_uint64,
    signed=c_int64,
    real=c_double,
    text=c_char * 40,
    words=c_uint64 * 2,
)
Event = layout(
    stamp=c_uint32,
    type=c_uint8,
    value_type=c_uint8,
    depth=c_uint16,
    tid=c_uint32,
    name=c_uint32,
    time_ns=c_uint64,
    value=Value,
)
Method = layout(stamp=c_uint32, size=c_uint32, start=c_uint64, time_ns=c_uint64, name=c_char * 104)
Memory = layout(
    magic=c_char * 8,
    address=c_uint64,
    pid=c_uint32,
    state=c_uint32,
    first_resume_ns=c_uint64,
    threads_used=c_uint32,
    refused=c_uint64,
    jit_head=c_uint64 * 2,
    frame_head=c_uint64 * 8,
    detail_head=c_uint64 * 8,
    threads=Thread * 4096,
    frames=Event * 8192,
    details=Event * 16384,
    jit=Method * 4096,
    names=c_uint8 * (256 * 1024),
)


def channel_ranges(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    found = re.findall(r"^(\w+)-(\w+) .*spiked-markers", maps, re.MULTILINE)
    return [(int(start, 16), int(end, 16)) for start, end in found]


class Channel:
    """A copy of the one channel of a descendant process that is making no marker."""

    def __init__(self, pid):
        ((start, end),) = channel_ranges(pid)
        assert 0 <= end - start - ctypes.sizeof(Memory) < mmap.PAGESIZE
        memory = Memory()
        with open(f"/proc/{pid}/mem", "rb") as file:
            file.seek(start)
            file.readinto(memory)
        assert (memory.magic, memory.address) == (b"SPKMARK1", start)

        self._names = bytes(memory.names)
        self.pid = memory.pid
        self.state = STATES[memory.state]
        self.first_resume_ns = memory.first_resume_ns
        self.refused = memory.refused
        self.threads_used = memory.threads_used
        self.threads = [self._thread(t) for t in memory.threads[: self.threads_used] if t.tid]
        self.frames = [self._event(e) for e in self._queued(memory.frames, memory.frame_head)]
        self.details = [self._event(e) for e in self._queued(memory.details, memory.detail_head)]
        self.jit = list(self._queued(memory.jit, memory.jit_head))
        self.open_frames = [name for thread in self.threads for name in thread.frames]
        self.open_tasks = [name for thread in self.threads for name in thread.tasks]

    def of_type(self, wanted):
        return [event for event in self.frames + self.details if event.type == wanted]

    def names(self, wanted="frame"):
        return [event.name for event in self.of_type(wanted)]

    @staticmethod
    def _queued(queue, head):
        for number in range(max(0, head[0] - len(queue)), head[0]):
            entry = queue[number % len(queue)]
            assert entry.stamp == number | 0x80000000
            yield entry

    def _name(self, offset):
        return self._names[offset : self._names.index(0, offset)].decode()

    def _thread(self, thread):
        return SimpleNamespace(
            tid=thread.tid,
            muted=bool(thread.muted),
            name=self._name(thread.name),
            frames=[self._name(span.name) for span in thread.frames if span.begin_ns],
            tasks=[self._name(span.name) for span in thread.tasks if span.begin_ns],
        )

    def _event(self, event):
        first_word, second_word = event.value.words
        return SimpleNamespace(
            type=TYPES[event.type],
            name=self._name(event.name),
            tid=event.tid,
            depth=event.depth,
            time_ns=event.time_ns,
            value=getattr(event.value, VALUES[event.value_type]),
            begin_ns=first_word,
            duration_ns=event.time_ns - first_word,
            token=first_word,
            stack_pointer=second_word,
        )
